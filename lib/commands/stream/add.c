/* XADD and XSETID: the commands that move a stream's last id. */
#include "commands/stream/family.h"

enum id_form {
	ID_AUTOMATIC, /* "*" */
	ID_TIME_ONLY, /* "ms-*" */
	ID_GIVEN
};

struct addition {
	struct trim_options trimming;
	bool needs_stream;
	struct span producer, message; /* the latter is empty with IDMPAUTO */
	enum id_form form;
	struct xstream_id id;
	const struct span *fields;
	size_t pairs;
};

/* As trim_parse_option(), for IDMP and IDMPAUTO. */
static bool parse_producer(struct call *call, uint32_t *at, struct addition *addition)
{
	bool named = *at + 2 < call->argc && argument_is(call, *at, "idmp");

	if (!named && !(*at + 1 < call->argc && argument_is(call, *at, "idmpauto")))
		return false;
	if (addition->producer.len)
		reply_error(call, "ERR syntax error, IDMP/IDMPAUTO specified multiple times");
	else if (!call->argv[*at + 1].len)
		reply_error(call, "ERR syntax error, %s requires a non-empty producer ID",
			    named ? "IDMP" : "IDMPAUTO");
	else if (named && !call->argv[*at + 2].len)
		reply_error(call, "ERR syntax error, IDMP requires a non-empty idempotent ID");
	addition->producer = call->argv[++*at];
	if (named)
		addition->message = call->argv[++*at];
	return !call_failed(call);
}

static bool parse_new_id(struct call *call, struct span text, struct addition *addition)
{
	addition->form = ID_GIVEN;
	if (text.len > 2 && memchr(text.data, '-', text.len) == text.data + text.len - 2 &&
	    text.data[text.len - 1] == '*') {
		addition->form = ID_TIME_ONLY;
		text.len -= 2;
	}
	if (!xstream_parse_id(text, 0, &addition->id))
		reply_error(call, ERROR_STREAM_ID);
	else if (addition->producer.len && !(call->flags & CALL_REPLAY))
		reply_error(call, "ERR syntax error, IDMP/IDMPAUTO can be used only with "
				  "auto-generated IDs");
	return !call_failed(call);
}

static bool parse_addition(struct call *call, struct addition *addition)
{
	uint32_t at = 2;

	for (; at < call->argc && !argument_is(call, at, "*"); at++) {
		if (argument_is(call, at, "nomkstream")) {
			addition->needs_stream = true;
		} else if (!trim_parse_option(call, &at, &addition->trimming) &&
			   (call_failed(call) || !parse_producer(call, &at, addition))) {
			if (call_failed(call) || !parse_new_id(call, call->argv[at], addition))
				return false;
			break;
		}
	}
	if (!trim_check_options(call, &addition->trimming, false))
		return false;
	if (at + 3 > call->argc || (call->argc - at) % 2 == 0) {
		reply_wrong_arity(call);
		return false;
	}
	addition->fields = call->argv + at + 1;
	addition->pairs = (call->argc - at) / 2;
	if (addition->form == ID_GIVEN && xstream_id_is_zero(addition->id))
		reply_error(call, "ERR The ID specified in XADD must be greater than 0-0");
	return !call_failed(call);
}

static bool choose_id(struct call *call, struct addition *addition, struct xstream_id last)
{
	struct xstream_id next = last;

	if (!xstream_id_increment(&next)) {
		reply_error(call,
			    "ERR The stream has exhausted the last possible ID, unable to add "
			    "more items");
		return false;
	}
	if (addition->form == ID_AUTOMATIC)
		addition->id = (uint64_t)call->now_ms > last.ms
				       ? (struct xstream_id){ call->now_ms, 0 }
				       : next;
	else if (addition->form == ID_TIME_ONLY && addition->id.ms == next.ms)
		addition->id = next;
	if (!xstream_id_less(last, addition->id))
		reply_error(call,
			    "ERR The ID specified in XADD is equal or smaller than the target "
			    "stream top item");
	else if (!xstream_fits(addition->fields, addition->pairs))
		reply_error(call, "ERR Elements are too large to be stored");
	return !call_failed(call);
}

static bool reply_if_repeated(struct call *call, struct xstream *stream,
			      const struct addition *addition)
{
	const struct xstream_receipt *receipt =
		xstream_receipt_find(stream, addition->producer, addition->message);

	/* An id comes with a producer only from a primary, whose receipt has then run out. */
	if (!receipt || addition->form != ID_AUTOMATIC)
		return false;
	stream->producers->duplicates++;
	reply_id(call, receipt->id);
	return true;
}

static void effect_addition(struct call *call, const struct addition *addition)
{
	size_t count = 3 + 2 * addition->pairs;
	struct span *argv = mem_alloc(count * sizeof(*argv));
	char id[XSTREAM_ID_TEXT_MAX];

	argv[0] = SPAN("XADD");
	argv[1] = call->argv[1];
	argv[2] = xstream_id_text(id, addition->id);
	memcpy(argv + 3, addition->fields, (count - 3) * sizeof(*argv));
	call_effect(call, argv, count);
	if (addition->producer.len)
		CALL_EFFECT(call, SPAN("XIDMPRECORD"), argv[1], addition->producer,
			    addition->message, argv[2]);
	mem_free(argv);
}

static void append(struct call *call, struct key *key, struct addition *addition)
{
	struct xstream *stream = xstream_of(key->entry);

	if (!choose_id(call, addition, stream ? stream->last_id : XSTREAM_ID_MIN))
		return;
	if (!stream)
		stream = xstream_create(key, xstream_default_window(call));
	xstream_append(stream, addition->id, addition->fields, addition->pairs,
		       xstream_settings(call)->limits);
	if (addition->producer.len) {
		xstream_receipt_add(stream, addition->producer, addition->message, addition->id);
		xstream_schedule(key);
	}
	reply_id(call, addition->id);
	call_changed(call, key, EVENT_STREAM, "xadd");
	if (call_wants_effects(call))
		effect_addition(call, addition);
	if (addition->trimming.wanted)
		trim_apply(call, key, &addition->trimming);
}

static void add(struct call *call)
{
	struct addition addition = { 0 };
	char digest[MESSAGE_DIGEST_BYTES];
	struct key key;

	if (!parse_addition(call, &addition) || !call_open(call, &key, 1, TYPE_STREAM, OPEN_WRITE))
		return;
	if (addition.producer.len && !addition.message.len)
		addition.message = message_digest(digest, addition.fields, addition.pairs);
	if (!key.entry && addition.needs_stream)
		reply_null(call);
	else if (!key.entry || !addition.producer.len ||
		 !reply_if_repeated(call, xstream_of(key.entry), &addition))
		append(call, &key, &addition);
}

static bool prefetch_ends(const void *entry, const struct span *argv, uint32_t argc, unsigned round)
{
	if (((const struct entry *)entry)->type != TYPE_STREAM)
		return false;
	if (round == 0)
		return !xstream_prefetch_header(entry, argv, argc, round);

	const struct xstream_block *last = xstream_of(entry)->last;

	if (!last)
		return false;
	if (round == 1) {
		prefetch_line(last);
		prefetch_line(last->data);
		return true;
	}

	const char *end = last->data + last->names_size + last->entries_size;

	prefetch_line(xstream_block_mark(last, last->head));
	prefetch_line(xstream_block_mark(last, last->count));
	prefetch_line(end);
	prefetch_line(end + CACHE_LINE_BYTES - 1);
	if (round == 3) {
		prefetch_line(xstream_block_bytes(last, last->head));
		prefetch_line(xstream_block_bytes(last, MIN(last->head + 1, last->count - 1)));
	}
	return round < 3;
}

struct counters {
	struct xstream_id last_id, max_deleted_id;
	int64_t entries_added; /* or XSTREAM_UNKNOWN */
};

static bool parse_counters(struct call *call, struct counters *counters)
{
	if (!argument_id(call, 2, &counters->last_id))
		return false;
	for (uint32_t at = 3; at < call->argc && !call_failed(call); at += 2) {
		bool has_value = at + 1 < call->argc;

		if (has_value && argument_is(call, at, "entriesadded")) {
			if (argument_integer(call, at + 1, &counters->entries_added) &&
			    counters->entries_added < 0)
				reply_error(call, "ERR entries_added must be positive");
		} else if (has_value && argument_is(call, at, "maxdeletedid")) {
			if (argument_id(call, at + 1, &counters->max_deleted_id) &&
			    xstream_id_less(counters->last_id, counters->max_deleted_id))
				reply_error(call, "ERR The ID specified in XSETID is smaller than "
						  "the provided max_deleted_entry_id");
		} else {
			reply_error(call, ERROR_SYNTAX);
		}
	}
	return !call_failed(call);
}

static bool check_counters(struct call *call, const struct xstream *stream,
			   const struct counters *counters)
{
	struct xstream_iterator newest =
		xstream_iterate(stream, XSTREAM_ID_MIN, XSTREAM_ID_MAX, true);
	struct xstream_entry top;

	if (xstream_id_less(counters->last_id, stream->max_deleted_id))
		reply_error(call, "ERR The ID specified in XSETID is smaller than current "
				  "max_deleted_entry_id");
	else if (xstream_next(&newest, &top) && xstream_id_less(counters->last_id, top.id))
		reply_error(call, "ERR The ID specified in XSETID is smaller than the target "
				  "stream top item");
	else if ((uint64_t)counters->entries_added < stream->length)
		reply_error(call, "ERR The entries_added specified in XSETID is smaller than the "
				  "target stream length");
	return !call_failed(call);
}

static void set_id(struct call *call)
{
	struct counters counters = { .entries_added = XSTREAM_UNKNOWN };
	struct key key;
	struct xstream *stream =
		parse_counters(call, &counters) ? xstream_open(call, &key, 1, OPEN_WRITE) : NULL;

	if (!stream || !check_counters(call, stream, &counters))
		return;
	stream->last_id = counters.last_id;
	if (counters.entries_added != XSTREAM_UNKNOWN)
		stream->entries_added = counters.entries_added;
	if (!xstream_id_is_zero(counters.max_deleted_id))
		stream->max_deleted_id = counters.max_deleted_id;
	xstream_altered(call, &key, "xsetid");
	reply_ok(call);
}

const struct command xstream_add_commands[] = {
	{ "xadd", add, XSTREAM_ROW(-5, CMD_WRITE | CMD_DENY_OOM | CMD_FAST, 1, KEY_RW | KEY_UPDATE),
	  XSTREAM_VARIES, .prefetch = prefetch_ends,
	  .syntax = "key [NOMKSTREAM] [KEEPREF | DELREF | ACKED] [IDMPAUTO pid | IDMP pid iid] "
		    "[<MAXLEN | MINID> [= | ~] threshold [LIMIT count]] <* | id> "
		    "field value [field value ...]",
	  .summary = "Puts an entry at the end of a stream, starting one if need be." },
	{ "xsetid", set_id,
	  XSTREAM_ROW(-3, CMD_WRITE | CMD_DENY_OOM | CMD_FAST, 1, KEY_RW | KEY_UPDATE),
	  .syntax = "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]",
	  .summary = "Overwrites a stream's last id and its counters." },
	{ 0 },
};
