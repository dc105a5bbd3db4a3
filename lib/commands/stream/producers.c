/* Idempotent producers: XCFGSET, XIDMPRECORD, and the names of IDMPAUTO's messages. */
#include <xxhash.h>

#include "commands/stream/family.h"

struct span message_digest(char digest[MESSAGE_DIGEST_BYTES], const struct span *fields,
			   size_t pairs)
{
	unsigned __int128 sum = 0;

	for (size_t i = 0; i < 2 * pairs; i += 2) {
		XXH128_hash_t halves[] = { XXH3_128bits(fields[i].data, fields[i].len),
					   XXH3_128bits(fields[i + 1].data, fields[i + 1].len) };
		XXH128_hash_t pair = XXH3_128bits(halves, sizeof(halves));

		sum += (unsigned __int128)pair.high64 << 64 | pair.low64;
	}
	return (struct span){ memcpy(digest, &sum, MESSAGE_DIGEST_BYTES), MESSAGE_DIGEST_BYTES };
}

/* `*value` is 0 until the option has been met. */
static void parse_bound(struct call *call, uint32_t at, const char *option, int64_t most,
			const char *unit, uint32_t *value)
{
	int64_t given;

	if (*value) {
		reply_error(call, "ERR %s specified multiple times", option);
	} else if (argument_integer(call, at, &given)) {
		if (given < 1 || given > most)
			reply_error(call, "ERR %s must be between 1 and %ld %s", option, most,
				    unit);
		*value = given;
	}
}

static bool parse_window(struct call *call, struct xstream_window *window)
{
	if (call->argc == 2)
		reply_error(call, "ERR At least one parameter must be specified");
	for (uint32_t at = 2; at < call->argc && !call_failed(call); at += 2) {
		if (at + 1 < call->argc && argument_is(call, at, "idmp-duration"))
			parse_bound(call, at + 1, "IDMP-DURATION", XSTREAM_WINDOW_SECONDS_MAX,
				    "seconds", &window->seconds);
		else if (at + 1 < call->argc && argument_is(call, at, "idmp-maxsize"))
			parse_bound(call, at + 1, "IDMP-MAXSIZE", XSTREAM_WINDOW_RECEIPTS_MAX,
				    "entries", &window->receipts);
		else
			reply_error(call, ERROR_SYNTAX);
	}
	return !call_failed(call);
}

static void configure(struct call *call)
{
	struct xstream_window window = { 0 };
	struct key key;
	struct xstream *stream = xstream_open(call, &key, 1, OPEN_WRITE);

	if (!stream || !parse_window(call, &window))
		return;
	window.seconds = window.seconds ? window.seconds : stream->window.seconds;
	window.receipts = window.receipts ? window.receipts : stream->window.receipts;
	if (window.seconds != stream->window.seconds ||
	    window.receipts != stream->window.receipts) {
		while (xstream_receipts_expire(stream, INT64_MAX, KEEP_ALIVE_STEPS))
			call_keep_alive(call);
		xstream_set_window(stream, window);
		xstream_schedule(&key);
		xstream_altered(call, &key, NULL);
	}
	reply_ok(call);
}

static void record(struct call *call)
{
	struct span producer = call->argv[2], message = call->argv[3];
	struct xstream_entry entry;
	struct xstream_id id;
	struct key key;

	if (!argument_id(call, 4, &id))
		return;
	if (!producer.len || !message.len) {
		reply_error(call, "ERR %s ID must be non-empty",
			    producer.len ? "idempotent" : "producer");
		return;
	}

	struct xstream *stream = xstream_open(call, &key, 1, OPEN_WRITE);

	if (!stream)
		return;

	const struct xstream_receipt *old = xstream_receipt_find(stream, producer, message);

	if (!xstream_find(stream, id, &entry)) {
		reply_error(call, "ERR No such message in stream");
	} else if (old && xstream_id_equal(old->id, id)) {
		reply_ok(call);
	} else if (old && !(call->flags & CALL_REPLAY)) {
		reply_error(call,
			    "ERR IID already exists for this producer with a different stream ID");
	} else {
		xstream_receipt_add(stream, producer, message, id);
		xstream_schedule(&key);
		xstream_altered(call, &key, NULL);
		reply_ok(call);
	}
}

const struct command xstream_producer_commands[] = {
	{ "xcfgset", configure, XSTREAM_ROW(-2, CMD_WRITE | CMD_FAST, 1, KEY_RW | KEY_UPDATE),
	  .syntax = "key [IDMP-DURATION seconds] [IDMP-MAXSIZE count]",
	  .summary =
		  "Sets how long, and how many, of each producer's messages a stream recognises." },
	{ "xidmprecord", record,
	  XSTREAM_ROW(5, CMD_WRITE | CMD_DENY_OOM | CMD_FAST, 1, KEY_RW | KEY_UPDATE),
	  .syntax = "key pid iid id",
	  .summary =
		  "Notes that an entry came from a producer's message, as XADD IDMP would have." },
	{ 0 },
};
