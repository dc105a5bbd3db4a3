/* DEBUG's small actions, for tests of the node and of its clients. */
#include <inttypes.h>
#include <unistd.h>

#include "commands/debug/debug.h"

#define NAP_US 500
#define GLOB_TRIALS 1000000
#define GLOB_BYTES_MAX 32

/* As in Redis, what is not a number counts as zero. */
static double lenient_number(const struct call *call, uint32_t argument)
{
	double value;

	return real_parse_leniently(call->argv[argument], &value) ? value : 0;
}

static void sleep_node(struct call *call)
{
	double wanted_ns = lenient_number(call, 2) * NS_PER_S;
	uint64_t start_ns = clock_monotonic_ns();

	while ((double)(clock_monotonic_ns() - start_ns) < wanted_ns && !call->node->stopping) {
		usleep(NAP_US);
		call_keep_alive(call);
	}
	reply_ok(call);
}

static void set_active_expiry(struct call *call)
{
	call->node->active_expiry_off = lenient_number(call, 2) == 0;
	reply_ok(call);
}

static void describe_object(struct call *call)
{
	const struct entry *entry = debug_peek(call, 2);
	const struct access_policy *policy = &call->node->access;
	struct buffer text = { 0 };

	if (!entry) {
		reply_error(call, ERROR_NO_SUCH_KEY);
		return;
	}
	buffer_printf(&text, "Value at:%p refcount:%u encoding:%s memory:%zu", (const void *)entry,
		      entry->form == FORM_BLOB ? entry_blob(entry)->references : 1,
		      call->node->types[entry->type]->encoding(entry), entry_memory(entry));
	if (policy->by_frequency)
		buffer_printf(&text, " lfu_freq:%u", access_frequency(policy, entry, call->now_ms));
	else
		buffer_printf(&text, " lru_seconds_idle:%" PRIu64,
			      access_idle_s(entry, call->now_ms));
	reply_status(call, text.data);
	buffer_free(&text);
}

static void write_to_log(struct call *call)
{
	logger_print(LOGGER_WARNING, "DEBUG LOG: %.*s", SPAN_ARGS(call->argv[2], KIB));
	reply_ok(call);
}

static struct span random_glob(struct random *random, char text[GLOB_BYTES_MAX])
{
	static const char letters[] = "ab*?[]^-\\";
	size_t len = random_below(random, GLOB_BYTES_MAX);

	for (size_t i = 0; i < len; i++)
		text[i] = letters[random_below(random, sizeof(letters))];
	return (struct span){ text, len };
}

static void try_globs(struct call *call)
{
	struct random *random = &call->worker->random;
	char pattern[GLOB_BYTES_MAX], text[GLOB_BYTES_MAX];

	for (unsigned i = 0; i < GLOB_TRIALS; i++) {
		volatile UNUSED bool matched =
			glob_match(random_glob(random, pattern), random_glob(random, text));

		call_keep_alive(call);
	}
	reply_status(call, "Apparently Redis did not crash: test passed");
}

/* Client libraries' tests expect these very values. */
static const struct sample {
	const char *type, *resp2, *resp3; /* with no `resp3`, both are the same */
} samples[] = {
	{ "string", "$11\r\nHello World\r\n" },
	{ "integer", ":12345\r\n" },
	{ "double", "$5\r\n3.141\r\n", ",3.141\r\n" },
	{ "bignum", "$37\r\n1234567999999999999999999999999999999\r\n",
	  "(1234567999999999999999999999999999999\r\n" },
	{ "null", "$-1\r\n", "_\r\n" },
	{ "array", "*3\r\n:0\r\n:1\r\n:2\r\n" },
	{ "set", "*3\r\n:0\r\n:1\r\n:2\r\n", "~3\r\n:0\r\n:1\r\n:2\r\n" },
	{ "map", "*6\r\n:0\r\n:0\r\n:1\r\n:1\r\n:2\r\n:0\r\n",
	  "%3\r\n:0\r\n#f\r\n:1\r\n#t\r\n:2\r\n#f\r\n" },
	{ "attrib", "$39\r\nSome real reply following the attribute\r\n",
	  "|1\r\n$14\r\nkey-popularity\r\n*2\r\n$7\r\nkey:123\r\n:90\r\n"
	  "$39\r\nSome real reply following the attribute\r\n" },
	{ "push", NULL,
	  "$40\r\nSome real reply following the push reply\r\n"
	  ">2\r\n$16\r\nserver-cpu-usage\r\n:42\r\n" },
	{ "verbatim", "$25\r\nThis is a verbatim\nstring\r\n",
	  "=29\r\ntxt:This is a verbatim\nstring\r\n" },
	{ "true", ":1\r\n", "#t\r\n" },
	{ "false", ":0\r\n", "#f\r\n" },
};

static void reply_sample(struct call *call)
{
	for (const struct sample *sample = samples; sample < samples + COUNT_OF(samples);
	     sample++) {
		const char *reply =
			call->protocol == 3 && sample->resp3 ? sample->resp3 : sample->resp2;

		if (!argument_is(call, 2, sample->type))
			continue;
		if (reply)
			outbox_append(call->out, span_of(reply));
		else
			reply_error(call, "ERR RESP2 is not supported by this command");
		return;
	}
	reply_error(call, "ERR Wrong protocol type name. Please use one of the following: "
			  "string|integer|double|bignum|null|array|set|map|attrib|push|verbatim|"
			  "true|false");
}

#define ONE_ARGUMENT(name) .least = 1, .most = 1, .syntax = (name)

const struct debug_action probe_actions[] = {
	{ "log", write_to_log, ONE_ARGUMENT("message"), .summary = "Writes a line to the log." },
	{ "object", describe_object, ONE_ARGUMENT("key"),
	  .summary = "Shows how a value is kept, even one that has expired." },
	{ "protocol", reply_sample, ONE_ARGUMENT("type"),
	  .summary = "Gives a sample reply of a RESP type, such as map or bignum." },
	{ "set-active-expire", set_active_expiry, ONE_ARGUMENT("<0 | 1>"),
	  .summary = "With 0, leaves expired keys in place until a command meets them." },
	{ "sleep", sleep_node, ONE_ARGUMENT("seconds"), .mode = CMD_WHOLE_NODE,
	  .summary = "Runs no command on any lcore for that long. Connections stay up." },
	{ "stringmatch-test", try_globs,
	  .summary = "Matches a million random patterns against random text." },
	{ 0 },
};
