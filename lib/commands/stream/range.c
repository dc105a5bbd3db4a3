/* XRANGE, XREVRANGE and XLEN. */
#include "commands/stream/family.h"

/* How much of a block a range's prefetch covers, from its first entry on. */
#define PREFETCHED_BYTES (4 * CACHE_LINE_BYTES)

static void range(struct call *call, bool reverse)
{
	struct xstream_id low, high;
	int64_t most = INT64_MAX;

	if (!argument_bound(call, 2 + reverse, false, &low) ||
	    !argument_bound(call, 3 - reverse, true, &high))
		return;
	for (uint32_t at = 4; at < call->argc; at += 2) {
		if (at + 1 == call->argc || !argument_is(call, at, "count")) {
			reply_error(call, ERROR_SYNTAX);
			return;
		}
		if (!argument_integer(call, at + 1, &most))
			return;
	}

	const struct xstream *stream = xstream_of(call_read(call, 1, TYPE_STREAM));

	if (stream && most > 0) {
		struct xstream_iterator iterator = xstream_iterate(stream, low, high, reverse);

		reply_entries(call, iterator, xstream_count(iterator, most));
	} else if (stream) {
		reply_null_array(call);
	} else if (!call_failed(call)) {
		reply_array(call, 0);
	}
}

static void range_forwards(struct call *call)
{
	range(call, false);
}

static void range_backwards(struct call *call)
{
	range(call, true);
}

static void length(struct call *call)
{
	const struct xstream *stream = xstream_of(call_read(call, 1, TYPE_STREAM));

	if (!call_failed(call))
		reply_integer(call, stream ? (int64_t)stream->length : 0);
}

/* The header, the block of the range's start, and then that entry's mark and bytes. */
static bool prefetch_start(const void *entry, const struct span *argv, uint32_t argc,
			   unsigned round)
{
	struct xstream_id id;

	if (((const struct entry *)entry)->type != TYPE_STREAM)
		return false;
	if (round == 0)
		return !xstream_prefetch_header(entry, argv, argc, round);
	if (!xstream_parse_bound(span_skip(argv[2], argv[2].len && argv[2].data[0] == '('), 0, &id))
		return false;

	const struct xstream_block *block = xstream_block_of(xstream_of(entry), id);

	if (!block)
		return false;
	if (round == 1) {
		prefetch_line(block);
		prefetch_line(block->data);
		return true;
	}

	uint32_t place = xstream_block_guess(block, id);
	/* Entries are much of a size, so their place need not wait for the mark. */
	const char *bytes = block->data + block->names_size +
			    (size_t)block->entries_size * (place - (place > 0)) / block->count;

	prefetch_line(xstream_block_mark(block, place));
	prefetch_line(xstream_block_mark(block, MIN(place + 8, block->count)));
	for (int at = 0; at <= PREFETCHED_BYTES; at += CACHE_LINE_BYTES)
		prefetch_line(bytes + at);
	return false;
}

const struct command xstream_range_commands[] = {
	{ "xrange", range_forwards, XSTREAM_ROW(-4, CMD_READ, 1, KEY_RO | KEY_ACCESS),
	  .prefetch = prefetch_start, .syntax = "key start end [COUNT count]",
	  .summary = "Lists a stream's entries between two ids, oldest first." },
	{ "xrevrange", range_backwards, XSTREAM_ROW(-4, CMD_READ, 1, KEY_RO | KEY_ACCESS),
	  .prefetch = prefetch_start, .syntax = "key end start [COUNT count]",
	  .summary = "Lists a stream's entries between two ids, newest first." },
	{ "xlen", length, XSTREAM_ROW(2, CMD_READ | CMD_FAST, 1, KEY_RO),
	  .prefetch = xstream_prefetch_header, .syntax = "key",
	  .summary = "Counts a stream's entries." },
	{ 0 },
};
