/* Function libraries as records, and FUNCTION DUMP and RESTORE. */
#include "persist/image/state.h"
#include "script/script.h"

static void encode_library(void *context, struct span source)
{
	const struct rdb_encoder *encoder = context;

	rdb_write_unsigned(encoder->out, RDB_FUNCTION, 1);
	rdb_write_string(encoder, source);
}

void image_encode_functions(const struct node *node, const struct rdb_encoder *encoder)
{
	script_each_library(node, encode_library, (void *)encoder);
}

static bool load_library(struct worker *worker, struct rdb_reader *reader, bool replace,
			 struct buffer *error)
{
	unsigned kind = rdb_read_unsigned(reader, 1);
	struct rdb_text text = { 0 };
	struct span source = rdb_read_string(reader, &text);
	bool loaded = false;

	if (kind == RDB_FUNCTION_DRAFT)
		buffer_printf(error, "ERR Pre-GA function format not supported");
	else if (kind != RDB_FUNCTION)
		buffer_printf(error, "ERR given type is not a function");
	else if (reader->error)
		buffer_printf(error, "ERR can not read data: %s", reader->error);
	else
		loaded = script_load_library(worker, source, replace, error);
	buffer_free(&text.expanded);
	return loaded;
}

static bool load_libraries(struct worker *worker, struct span records, enum restore_policy policy,
			   struct buffer *error)
{
	if (policy == RESTORE_FLUSH)
		script_flush_libraries(worker->node);
	for (struct rdb_reader reader = rdb_reader_of(records); rdb_left(&reader);)
		if (!load_library(worker, &reader, policy == RESTORE_REPLACE, error))
			return false;
	return true;
}

bool image_restore_functions(struct worker *worker, struct span records, enum restore_policy policy,
			     struct buffer *error)
{
	struct buffer before = { 0 };

	image_encode_functions(worker->node, &(struct rdb_encoder){ .out = &before });

	bool restored = load_libraries(worker, records, policy, error);

	if (!restored)
		load_libraries(worker, buffer_span(&before), RESTORE_FLUSH, error);
	buffer_free(&before);
	return restored;
}

/* Redis quotes the name of a library that exists for FUNCTION LOAD, but not for RESTORE. */
static void reply_failure(struct call *call, struct span error)
{
	const struct span head = SPAN("ERR Library '"), tail = SPAN("' already exists");

	if (error.len > head.len + tail.len && memcmp(error.data, head.data, head.len) == 0 &&
	    span_equal(span_skip(error, error.len - tail.len), tail))
		reply_error(call, "ERR Library %.*s already exists",
			    (int)(error.len - head.len - tail.len), error.data + head.len);
	else
		reply_error_span(call, error);
}

static void function_dump(struct call *call)
{
	struct buffer payload = { 0 };
	struct rdb_encoder encoder = { &payload, RDB_REDIS_7_0, images_of(call->node)->compress };

	image_encode_functions(call->node, &encoder);
	rdb_seal_payload(&encoder);
	reply_bulk(call, buffer_span(&payload));
	buffer_free(&payload);
}

static bool read_policy(struct call *call, enum restore_policy *policy)
{
	static const char *const names[] = { "append", "replace", "flush" };

	for (*policy = RESTORE_APPEND; *policy < COUNT_OF(names); ++*policy)
		if (call->argc == 3 || argument_is(call, 3, names[*policy]))
			return true;
	reply_error(call, "ERR Wrong restore policy given, value should be either FLUSH, APPEND or "
			  "REPLACE.");
	return false;
}

static void function_restore(struct call *call)
{
	struct span payload = call->argv[2];
	struct buffer error = { 0 };
	enum restore_policy policy;
	unsigned version;

	if (call->argc > 4) {
		reply_subcommand_error(call);
		return;
	}
	if (!read_policy(call, &policy))
		return;
	if (!rdb_open_payload(&payload, &version)) {
		reply_error(call, ERROR_PAYLOAD);
	} else if (!image_restore_functions(call->worker, payload, policy, &error)) {
		reply_failure(call, buffer_span(&error));
	} else {
		call_effect(call, call->argv, call->argc);
		reply_ok(call);
	}
	buffer_free(&error);
}

const struct command image_function_commands[] = {
	{ "function|dump", function_dump, .arity = 2, .flags = CMD_NO_SCRIPT,
	  .categories = ACL_SCRIPTING, .group = "scripting",
	  .summary = "Gives every library as one payload for FUNCTION RESTORE." },
	{ "function|restore", function_restore, .arity = -3,
	  .flags = CMD_WRITE | CMD_DENY_OOM | CMD_NO_SCRIPT | CMD_WHOLE_NODE,
	  .categories = ACL_SCRIPTING, .group = "scripting",
	  .syntax = "serialized-value [FLUSH | APPEND | REPLACE]",
	  .summary = "Loads all the libraries of a payload, or none of them.",
	  .tips = "request_policy:all_shards response_policy:all_succeeded" },
	{ 0 },
};
