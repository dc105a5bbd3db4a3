/* MEMORY: what a key, the node and its allocator hold. */
#include "commands/debug/debug.h"

/* A pointer and a tag in a bucket of the index. */
#define INDEX_BYTES_PER_KEY (sizeof(void *) + 1)
/* Less than this is not worth an operator's time. */
#define WASTE_MIN_BYTES (32 * MIB)

struct figures {
	struct call *call;
	size_t count;
};

static void memory_usage(struct call *call)
{
	int64_t samples;
	struct key key;

	/* Every value knows its size, so nothing is sampled. */
	for (uint32_t i = 3; i < call->argc; i += 2) {
		bool named = argument_is(call, i, "samples") && i + 1 < call->argc;

		if (named && !argument_integer(call, i + 1, &samples))
			return;
		if (!named || samples < 0) {
			reply_error(call, ERROR_SYNTAX);
			return;
		}
	}
	call_open(call, &key, 2, TYPE_ANY, OPEN_NO_TOUCH | OPEN_QUIET);
	if (key.entry)
		reply_integer(call, entry_memory(key.entry) + INDEX_BYTES_PER_KEY);
	else
		reply_null(call);
}

static void add_integer(struct figures *figures, const char *name, int64_t value)
{
	reply_text(figures->call, name);
	reply_integer(figures->call, value);
	figures->count++;
}

static void add_ratio(struct figures *figures, const char *name, size_t whole, size_t part)
{
	reply_text(figures->call, name);
	reply_double(figures->call, (double)whole / (double)MAX(part, 1));
	figures->count++;
}

static void add_excess(struct figures *figures, const char *ratio_name, const char *bytes_name,
		       size_t whole, size_t part)
{
	add_ratio(figures, ratio_name, whole, part);
	add_integer(figures, bytes_name, (int64_t)(whole - part));
}

static uint64_t count_keys(const struct keyspace *keyspace)
{
	uint64_t keys = 0;

	for (unsigned db = 0; db < keyspace->database_count; db++)
		keys += keyspace_totals(keyspace, db).keys;
	return keys;
}

static void memory_stats(struct call *call)
{
	const struct node *node = call->node;
	size_t used = mem_used(), peak = MAX(node->peak_bytes, used);
	size_t startup = node->identity.startup_bytes;
	uint64_t keys = count_keys(node->keyspace);
	struct mem_report report = mem_report();
	struct outbox_gap gap = reply_open(call);
	struct figures figures = { call };

	add_integer(&figures, "peak.allocated", peak);
	add_integer(&figures, "total.allocated", used);
	add_integer(&figures, "startup.allocated", startup);
	add_integer(&figures, "keys.count", keys);
	add_integer(&figures, "keys.bytes-per-key", keys ? (used - MIN(used, startup)) / keys : 0);
	add_ratio(&figures, "peak.percentage", 100 * used, peak);
	add_integer(&figures, "allocator.allocated", report.allocated_bytes);
	add_integer(&figures, "allocator.active", report.active_bytes);
	add_integer(&figures, "allocator.resident", report.resident_bytes);
	add_excess(&figures, "allocator-fragmentation.ratio", "allocator-fragmentation.bytes",
		   report.active_bytes, report.allocated_bytes);
	add_excess(&figures, "allocator-rss.ratio", "allocator-rss.bytes", report.resident_bytes,
		   report.active_bytes);
	add_excess(&figures, "rss-overhead.ratio", "rss-overhead.bytes", report.rss_bytes,
		   report.resident_bytes);
	add_excess(&figures, "fragmentation", "fragmentation.bytes", report.rss_bytes, used);
	reply_close_map(call, gap, figures.count);
}

static void diagnose(struct buffer *text, size_t whole, size_t part, const char *finding)
{
	if (whole > part + MAX(part / 2, WASTE_MIN_BYTES))
		buffer_printf(text, "%zu MiB %s\n", (whole - part) / MIB, finding);
}

static void memory_doctor(struct call *call)
{
	struct mem_report report = mem_report();
	struct buffer text = { 0 };

	diagnose(&text, call->node->peak_bytes, mem_used(),
		 "more was in use at the peak than is now. Leave room for that to recur.");
	diagnose(&text, report.active_bytes, report.allocated_bytes,
		 "is free inside pages that are partly in use. New values of the same sizes will "
		 "fill it, and a restart returns it.");
	diagnose(&text, report.resident_bytes, report.active_bytes,
		 "is in unused pages that the allocator keeps. MEMORY PURGE returns them.");
	if (!text.len)
		buffer_printf(&text, "Found no large peak, fragmentation or unused pages.\n");
	reply_verbatim(call, buffer_span(&text));
	buffer_free(&text);
}

static void memory_purge(struct call *call)
{
	mem_purge();
	reply_ok(call);
}

static void append_piece(void *text, const char *piece)
{
	buffer_append(text, span_of(piece));
}

static void memory_allocator_stats(struct call *call)
{
	struct buffer text = { 0 };

	mem_describe(append_piece, &text);
	reply_verbatim(call, buffer_span(&text));
	buffer_free(&text);
}

#define REPORTS     \
	.arity = 2, \
	.tips = "nondeterministic_output request_policy:all_shards response_policy:special"

const struct command memory_commands[] = {
	{ "memory", .arity = -2, .summary = "Shows how memory is used." },
	{ "memory|usage", memory_usage, .arity = -3, .flags = CMD_READ,
	  .keys = { KEY_AT(2, KEY_RO) }, .syntax = "key [SAMPLES count]",
	  .summary = "Tells how many bytes a key and its value take." },
	{ "memory|stats", memory_stats, REPORTS,
	  .summary = "Gives the node's and the allocator's totals." },
	{ "memory|doctor", memory_doctor, REPORTS,
	  .summary = "Says where much memory is going to waste, and what to do." },
	{ "memory|malloc-stats", memory_allocator_stats, REPORTS,
	  .summary = "Gives the allocator's own report." },
	{ "memory|purge", memory_purge, .arity = 2,
	  .tips = "request_policy:all_shards response_policy:all_succeeded",
	  .summary = "Returns unused pages to the kernel." },
	{ "memory|help", reply_help, .arity = 2, .flags = CMD_LOADING | CMD_STALE,
	  .summary = "Lists the subcommands of MEMORY." },
	{ 0 },
};
