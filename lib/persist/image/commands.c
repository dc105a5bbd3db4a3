/* DUMP and RESTORE. */
#include "commands/key/key.h"
#include "persist/image/state.h"

struct restore_options {
	bool replace, absolute;
	int64_t idle_s, frequency; /* -1 if not given */
};

void image_dump(const struct node *node, const struct entry *entry, struct buffer *payload)
{
	const char *cause;
	struct rdb_encoder encoder = {
		payload, rdb_version_for(rdb_traits_of(entry), false, RDB_NEWEST, &cause),
		images_of(node)->compress
	};

	rdb_encode_entry(&encoder, entry, false);
	rdb_seal_payload(&encoder);
}

static void dump(struct call *call)
{
	const struct entry *entry = call_read(call, 1, TYPE_ANY);
	struct buffer payload = { 0 };

	if (!entry) {
		reply_null(call);
		return;
	}
	if (!rdb_has_room_for(entry)) {
		room_refuse(call);
		return;
	}
	image_dump(call->node, entry, &payload);
	reply_bulk(call, buffer_span(&payload));
	buffer_free(&payload);
}

static bool read_number(struct call *call, uint32_t index, int64_t most, const char *error,
			int64_t *value)
{
	return argument_integer(call, index, value) &&
	       argument_in_range(call, index, 0, most, error, value);
}

static bool read_options(struct call *call, struct restore_options *options)
{
	*options = (struct restore_options){ .idle_s = -1, .frequency = -1 };
	for (uint32_t i = 4; i < call->argc && !call_failed(call); i++) {
		bool has_value = i + 1 < call->argc;

		if (argument_is(call, i, "replace"))
			options->replace = true;
		else if (argument_is(call, i, "absttl"))
			options->absolute = true;
		else if (argument_is(call, i, "idletime") && has_value && options->frequency < 0)
			read_number(call, ++i, INT64_MAX,
				    "ERR Invalid IDLETIME value, must be >= 0", &options->idle_s);
		else if (argument_is(call, i, "freq") && has_value && options->idle_s < 0)
			read_number(call, ++i, UINT8_MAX,
				    "ERR Invalid FREQ value, must be >= 0 and <= 255",
				    &options->frequency);
		else
			reply_error(call, ERROR_SYNTAX);
	}
	return !call_failed(call);
}

static bool read_expiry(struct call *call, bool absolute, int64_t *expiry_ms)
{
	return read_number(call, 2, INT64_MAX, "ERR Invalid TTL value, must be >= 0", expiry_ms) &&
	       (*expiry_ms == EXPIRY_NONE || absolute || argument_expiry(call, 2, 0, 0, expiry_ms));
}

static void keep_alive(void *call)
{
	call_keep_alive(call);
}

static bool read_payload(struct call *call, struct key *value)
{
	struct rdb_limits limits = image_limits(call->node);
	struct rdb_decoder decoder = { .limits = &limits,
				       .pulse = keep_alive,
				       .context = call,
				       .may_refuse = room_may_refuse(call) };
	struct span payload = call->argv[3];

	if (!rdb_open_payload(&payload, &decoder.version)) {
		reply_error(call, ERROR_PAYLOAD);
		return false;
	}

	struct rdb_reader reader = rdb_reader_of(payload);

	rdb_decode_value(&decoder, &reader, rdb_read_unsigned(&reader, 1), value);
	rdb_decoder_free(&decoder);
	if (reader.error == rdb_no_memory && decoder.may_refuse)
		room_refuse(call);
	else if (!value->entry)
		reply_error(call, reader.error == rdb_no_memory ? ERROR_NO_MEMORY
								: "ERR Bad data format");
	return value->entry;
}

/* A copy's key may have outlived ours, so it is always replaced. */
static void announce_restore(struct call *call, const struct restore_options *options,
			     int64_t expiry_ms)
{
	char expiry[INTEGER_TEXT_MAX], history[INTEGER_TEXT_MAX];
	int64_t given = MAX(options->idle_s, options->frequency);
	const struct span argv[] = { SPAN("RESTORE"),
				     call->argv[1],
				     integer_text(expiry, expiry_ms),
				     call->argv[3],
				     SPAN("REPLACE"),
				     SPAN("ABSTTL"),
				     options->idle_s < 0 ? SPAN("FREQ") : SPAN("IDLETIME"),
				     integer_text(history, given) };

	call_effect(call, argv, COUNT_OF(argv) - (given < 0 ? 2 : 0));
}

static void restore(struct call *call)
{
	struct restore_options options;
	struct key key, value = { 0 };
	int64_t expiry_ms;

	if (!read_options(call, &options))
		return;
	call_open(call, &key, 1, TYPE_ANY, OPEN_WRITE);
	if (key.entry && !options.replace) {
		reply_error(call, "BUSYKEY Target key name already exists.");
		return;
	}
	if (!read_expiry(call, options.absolute, &expiry_ms) || !read_payload(call, &value))
		return;
	reply_ok(call);
	if (expiry_ms != EXPIRY_NONE && call_has_passed(call, expiry_ms)) {
		key_delete(&value);
		if (key.entry)
			call_delete(call, &key);
		return;
	}

	enum type old_type = key_type(&key);

	key_set_expiry(&value, expiry_ms);
	key_move(&key, &value);
	key.entry->access = access_restored(&call->node->access, call->now_ms, options.idle_s,
					    options.frequency);
	call_changed(call, &key, EVENT_GENERIC, "restore");
	call_notify_replaced(call, &key, old_type);
	announce_restore(call, &options, expiry_ms);
}

#define RESTORES(more)                                                                          \
	.arity = -4, .flags = CMD_WRITE | CMD_DENY_OOM | (more),                                \
	.categories = ACL_KEYSPACE | ACL_DANGEROUS, .keys = { KEY_AT(1, KEY_OW | KEY_UPDATE) }, \
	.syntax =                                                                               \
		"key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]"

const struct command image_commands[] = {
	{ "dump", dump, .arity = 2, .flags = CMD_READ, .categories = ACL_KEYSPACE,
	  .keys = { KEY_AT(1, KEY_RO | KEY_ACCESS) }, .syntax = "key",
	  .summary = "Gives a key's value as a payload for RESTORE.",
	  .tips = "nondeterministic_output" },
	{ "restore-asking", restore, RESTORES(CMD_ASKING),
	  .summary = "RESTORE as if after ASKING; MIGRATE sends it in a cluster." },
	{ "restore", restore, RESTORES(0),
	  .summary = "Makes a key from a payload that DUMP gave, here or on another server." },
	{ 0 },
};
