/* The settings that the dispatcher itself obeys. */
#include <sys/resource.h>

#include "dispatch/internal.h"

#define SETTINGS_OWNER struct node_settings
#define WORDS_PER_LIMIT 4

static const char *const class_names[CLIENT_CLASS_COUNT] = { "normal", "slave", "pubsub" };

static int class_named(struct span name)
{
	for (int i = 0; i < CLIENT_CLASS_COUNT; i++)
		if (span_is(name, class_names[i]))
			return i;
	return span_is(name, "replica") ? CLIENT_REPLICA : -1;
}

/* Classes that are not named keep their limits. */
static int parse_output_limits(void *field, const struct span *words, uint32_t count,
			       struct buffer *error)
{
	struct output_limit limits[CLIENT_CLASS_COUNT];

	if (count % WORDS_PER_LIMIT)
		return config_refuse(error,
				     "Wrong number of arguments in buffer limit configuration.");
	memcpy(limits, field, sizeof(limits));
	for (; count; words += WORDS_PER_LIMIT, count -= WORDS_PER_LIMIT) {
		int index = class_named(words[0]);

		if (index < 0)
			return config_refuse(
				error,
				"Invalid client class specified in buffer limit configuration.");
		if (!config_parse_bytes(words[1], &limits[index].hard_bytes) ||
		    !config_parse_bytes(words[2], &limits[index].soft_bytes) ||
		    !integer_parse(words[3], &limits[index].soft_s) || limits[index].soft_s < 0)
			return config_refuse(error, "Error in hard, soft or soft_seconds setting "
						    "in buffer limit configuration.");
	}
	memcpy(field, limits, sizeof(limits));
	return 0;
}

static void format_output_limits(const void *field, struct buffer *out)
{
	const struct output_limit *limits = field;

	for (int i = 0; i < CLIENT_CLASS_COUNT; i++)
		buffer_printf(out, "%s%s %ld %ld %ld", i ? " " : "", class_names[i],
			      limits[i].hard_bytes, limits[i].soft_bytes, limits[i].soft_s);
}

static int apply_keepalive(void *context, UNUSED struct buffer *error)
{
	const struct node *node = context;

	for (unsigned lcore = 0; lcore < node->worker_count; lcore++)
		for (unsigned i = 0; i < node->workers[lcore]->driver_count; i++)
			node->workers[lcore]->drivers[i]->keepalive_s = node->settings.keepalive_s;
	return 0;
}

static int apply_max_clients(void *context, struct buffer *error)
{
	const struct node *node = context;
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	/* A second driver is a DPDK port, where a client takes no file. */
	if (node->workers[0]->driver_count > 1 ||
	    (rlim_t)node->settings.max_clients + FILES_RESERVED <= files.rlim_cur)
		return 0;
	return config_refuse(error,
			     "The operating system is not able to handle the specified number of "
			     "clients, try with %lu",
			     files.rlim_cur - FILES_RESERVED);
}

const struct setting node_setting_rows[] = {
	SETTING_INT("databases", databases, .min = 1, .max = 65536, .initial = 16,
		    .flags = SETTING_STARTUP_ONLY,
		    .help = "How many databases there are; each takes 512 KiB once it is used"),
	SETTING_INT("maxclients", max_clients, .min = 1, .max = UINT32_MAX, .initial = 10000,
		    .apply = apply_max_clients,
		    .help = "The most connections at once, over all drivers"),
	SETTING_INT(
		"timeout", idle_timeout_s, .max = INT32_MAX,
		.help = "Closes a connection that has been idle for this many seconds; 0 never"),
	SETTING_INT("auth-timeout", auth_timeout_s, .max = INT32_MAX, .initial = 60,
		    .help = "Closes a connection that needs a password and has given none for this "
			    "many seconds; 0 never"),
	SETTING_INT(
		"tcp-keepalive", keepalive_s, .max = INT32_MAX, .initial = 300,
		.apply = apply_keepalive,
		.help = "Seconds of silence before TCP probes a new connection's peer; 0 never"),
	SETTING_BYTES("proto-max-bulk-len", bulk_bytes_max, .min = MIB, .initial = 512 * MIB,
		      .help = "The longest argument, and the longest string"),
	SETTING_BYTES("client-query-buffer-limit", query_bytes_max, .min = MIB, .initial = GIB,
		      .help = "Closes a connection with more unserved input than this"),
	SETTING_CUSTOM("client-output-buffer-limit", output_limits, .parse = parse_output_limits,
		       .format = format_output_limits,
		       .initial_text = "normal 0 0 0 slave 256mb 64mb 60 pubsub 32mb 8mb 60",
		       .help = "For each class of client: the unsent bytes that close it at once, "
			       "and those that close it after so many seconds"),
	SETTING_BOOL("latency-tracking", latency_tracking, .initial = true,
		     .help = "Keeps a histogram of each command's running time"),
	{ 0 },
};
