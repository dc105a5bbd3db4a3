/* XREAD and XREADGROUP: the reply over all their streams, and waiting when there is none. */
#include "commands/stream/read.h"

#include "commands/blocking/blocking.h"

#define SOURCES_ON_STACK 4

void read_begin_part(struct call *call, struct read *read, const struct source *source)
{
	if (read->key_count == 1)
		encode_header(call->out, call->protocol == 2 ? '*' : '%', 1);
	else if (!read->served)
		read->gap = reply_open(call);
	read->served++;
	if (call->protocol == 2)
		reply_array(call, 2);
	reply_bulk(call, source->key.name);
}

static void end_parts(struct call *call, const struct read *read)
{
	if (read->key_count == 1)
		return;
	if (call->protocol == 2)
		reply_close_array(call, read->gap, read->served);
	else
		reply_close_map(call, read->gap, read->served);
}

static void serve_plainly(struct call *call, struct read *read, struct source *source)
{
	const struct xstream *stream = xstream_of(source->key.entry);
	bool newest = source->kind == SOURCE_NEWEST;
	struct xstream_iterator iterator =
		newest ? xstream_iterate(stream, XSTREAM_ID_MIN, XSTREAM_ID_MAX, true)
		       : xstream_iterate_after(stream, source->after);
	size_t count = xstream_count(iterator, newest ? 1 : read->most);

	if (!count)
		return;
	read_begin_part(call, read, source);
	reply_entries(call, iterator, count);
}

/* Woken runs get each "$" as the id that it stands for now. */
static void wait_for_entries(struct call *call, const struct read *read, struct source *sources)
{
	size_t argv_size = call->argc * sizeof(struct span);
	struct span *argv = mem_alloc(argv_size + (size_t)read->key_count * XSTREAM_ID_TEXT_MAX);
	struct span *ids = argv + read->first_key + read->key_count;
	char *texts = (char *)argv + argv_size;

	memcpy(argv, call->argv, argv_size);
	for (size_t i = 0; i < read->key_count; i++) {
		if (sources[i].kind == SOURCE_FUTURE)
			ids[i] = xstream_id_text(texts + i * XSTREAM_ID_TEXT_MAX, sources[i].after);
		if (read->claim_idle_ms != READ_NO_CLAIM && sources[i].key.entry)
			read_await_claim(call, read, &sources[i]);
	}
	blocking_wait(call, &(struct blocking_request){ .first_key = read->first_key,
							.key_count = read->key_count,
							.type = TYPE_STREAM,
							.timeout_ms = read->timeout_ms,
							.argv = argv,
							.argc = call->argc,
							.needs_key = read->group != NULL });
	mem_free(argv);
}

static void serve(struct call *call, struct read *read, struct source *sources)
{
	for (uint32_t i = 0; i < read->key_count; i++)
		if (!read_open_source(call, read, i, &sources[i]))
			return;
	for (uint32_t i = 0; i < read->key_count; i++)
		if (sources[i].key.entry && !(read->served && reply_overflowed(call)))
			(read->group ? read_deliver : serve_plainly)(call, read, &sources[i]);
	if (read->served)
		end_parts(call, read);
	else if (read->timeout_ms == READ_NO_WAIT)
		reply_null_array(call);
	else
		wait_for_entries(call, read, sources);
}

static void read_streams(struct call *call, bool grouped)
{
	struct source few[SOURCES_ON_STACK];
	struct read read;

	if (!read_parse(call, grouped, &read))
		return;

	struct source *sources = read.key_count <= COUNT_OF(few)
					 ? few
					 : mem_alloc(read.key_count * sizeof(*sources));

	serve(call, &read, sources);
	if (sources != few)
		mem_free(sources);
}

static void read_alone(struct call *call)
{
	read_streams(call, false);
}

static void read_in_group(struct call *call)
{
	read_streams(call, true);
}

/* A group or a consumer may be called STREAMS, so the options' values have to be stepped over. */
static void find_keys(const struct span *argv, uint32_t argc, key_visit_fn *visit, void *context)
{
	uint32_t at = 1;

	for (; at < argc && !span_is(argv[at], "streams"); at++) {
		if (span_is(argv[at], "group"))
			at += 2;
		else if (span_is(argv[at], "count") || span_is(argv[at], "block") ||
			 span_is(argv[at], "claim"))
			at++;
	}
	for (uint32_t i = 0; at < argc && i < (argc - at - 1) / 2; i++)
		visit(context, at + 1 + i, KEY_RO | KEY_ACCESS);
}

const struct command xstream_read_commands[] = {
	{ "xread", read_alone, .arity = -4, .flags = CMD_READ | CMD_BLOCKING,
	  .categories = ACL_STREAM, .keys = { KEY_AFTER("STREAMS", 1, -1, 2, KEY_RO | KEY_ACCESS) },
	  .prefetch = xstream_prefetch_header,
	  .syntax = "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]",
	  .summary = "Lists the entries after an id in each of some streams, or waits for one." },
	{ "xreadgroup", read_in_group, .arity = -7, .flags = CMD_WRITE | CMD_BLOCKING,
	  .categories = ACL_STREAM, .keys = { KEY_AFTER("STREAMS", 4, -1, 2, KEY_RO | KEY_ACCESS) },
	  .find_keys = find_keys, .prefetch = xstream_prefetch_header,
	  .syntax = "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] "
		    "[NOACK] STREAMS key [key ...] id [id ...]",
	  .summary =
		  "Gives a consumer entries that are new to its group, or its own pending ones." },
	{ 0 },
};
