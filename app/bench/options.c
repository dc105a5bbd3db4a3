#include <stdio.h>

#include "dpdk/dpdk.h"
#include "options.h"

enum flag_kind {
	FLAG_SWITCH,
	FLAG_TEXT,
	FLAG_TEXTS, /* may be repeated */
	FLAG_COUNT,
	FLAG_REAL,
};

struct flag {
	const char *name;
	size_t offset;
	enum flag_kind kind;
	const char *argument, *initial, *help;
	double min, max;
};

#define FLAG(name, field, ...)                                     \
	{                                                          \
		name, offsetof(struct options, field), __VA_ARGS__ \
	}

static const struct flag flags[] = {
	FLAG("host", host, FLAG_TEXT, "IP", "127.0.0.1", "The server's IPv4 or IPv6 address"),
	FLAG("port", port, FLAG_COUNT, "N", "6379", "The server's port", 1, 65535),
	FLAG("user", user, FLAG_TEXT, "NAME", NULL, "An ACL user, to go with --password"),
	FLAG("password", password, FLAG_TEXT, "TEXT", NULL, "Sent with AUTH"),
	FLAG("protocol", protocol, FLAG_COUNT, "2|3", "2", "The version of RESP", 2, 3),
	FLAG("timeout", timeout_s, FLAG_REAL, "SECONDS", "10", "Fail after this long with no reply",
	     0.001, 1e6),
	FLAG("cluster", cluster, FLAG_SWITCH, "", NULL, "Send each key where CLUSTER SLOTS says"),
	FLAG("server-pid", server_pid, FLAG_COUNT, "PID", NULL, "Report this process's CPU time", 1,
	     INT32_MAX),

	FLAG("tls", tls, FLAG_SWITCH, "", NULL, "Connect through TLS"),
	FLAG("cacert", cacert, FLAG_TEXT, "FILE", NULL,
	     "The authority of the server's certificate"),
	FLAG("insecure", insecure, FLAG_SWITCH, "", NULL, "Accept any certificate instead"),
	FLAG("cert", cert, FLAG_TEXT, "FILE", NULL, "Our own certificate"),
	FLAG("key", key, FLAG_TEXT, "FILE", NULL, "Its private key"),
	FLAG("groups", groups, FLAG_TEXT, "LIST", NULL,
	     "For the key exchange, such as P-256:X25519"),

	FLAG("get", get, FLAG_SWITCH, "", NULL, "Send GET, and check each value (the default)"),
	FLAG("set", set, FLAG_SWITCH, "", NULL, "Send SET"),
	FLAG("ratio", ratio, FLAG_TEXT, "SETS:GETS", NULL, "Send both, in this proportion"),
	FLAG("publish", publish, FLAG_SWITCH, "", NULL,
	     "Send PUBLISH, no faster than the subscribers receive"),
	FLAG("queue", queue, FLAG_SWITCH, "", NULL,
	     "Send RPUSH, to subscribers that wait in BLPOP"),
	FLAG("command", commands, FLAG_TEXTS, "LINE", NULL,
	     "Send this; several make one operation"),
	FLAG("fill", fill, FLAG_SWITCH, "", NULL, "Send SET, or the commands, once for each key"),
	FLAG("require-hits", require_hits, FLAG_SWITCH, "", NULL, "Count a null reply as wrong"),
	FLAG("subscribers", subscribers, FLAG_COUNT, "N", "0",
	     "Further connections that only listen", 0, 1e6),
	FLAG("channel", channel, FLAG_TEXT, "NAME", "channel",
	     "For --publish, --queue and --subscribers"),

	FLAG("connections", connections, FLAG_COUNT, "N", "50", "Over all the lcores", 1, 1e6),
	FLAG("depth", depth, FLAG_COUNT, "N", "1", "Operations in flight on a connection", 1,
	     65536),
	FLAG("reconnect", reconnect, FLAG_COUNT, "N", NULL,
	     "Replace a connection after N operations", 1, 1e15),
	FLAG("rate", rate, FLAG_REAL, "N", NULL, "Operations a second, instead of a closed loop",
	     0.001, 1e10),
	FLAG("duration", duration_s, FLAG_REAL, "SECONDS", NULL,
	     "How long to measure (10 without --requests or --fill)", 0.001, 1e6),
	FLAG("requests", requests, FLAG_COUNT, "N", NULL, "How many operations to measure", 1,
	     1e15),
	FLAG("warm-up", warm_up_s, FLAG_REAL, "SECONDS", "0", "Load before measuring starts", 0,
	     1e6),

	FLAG("keys", keys, FLAG_COUNT, "N", "1000000", "How many keys", 1, 1e15),
	FLAG("first-key", first_key, FLAG_COUNT, "N", "0", "The first key's number", 0, 1e15),
	FLAG("key-prefix", key_prefix, FLAG_TEXT, "TEXT", "key:", "What comes before the number"),
	FLAG("key-size", key_size, FLAG_COUNT, "BYTES", "16", "With the prefix", 1, 65536),
	FLAG("key-order", key_order, FLAG_TEXT, "ORDER", "uniform", "uniform, zipf or sequential"),
	FLAG("zipf-exponent", zipf_exponent, FLAG_REAL, "X", "0.99", "Higher is more skewed", 0,
	     10),
	FLAG("value-size", value_size, FLAG_COUNT, "BYTES", "32", "Of each value", 0, 512 * MIB),
	FLAG("seed", seed, FLAG_COUNT, "N", "1", "For keys and random numbers", 0, 1e15),

	FLAG("lcores", lcores, FLAG_TEXT, "CPUS", NULL,
	     "CPU numbers, such as 2-5 (the last allowed CPU)"),
	FLAG("dpdk-device", dpdk_device, FLAG_TEXT, "DEVICE", NULL,
	     "A PCI address or vdev, instead of kernel sockets"),
	FLAG("dpdk-address", dpdk_address, FLAG_TEXT, "IP/BITS", NULL,
	     "Our IPv4 or IPv6 address on that port"),
	FLAG("dpdk-gateway", dpdk_gateway, FLAG_TEXT, "IP", NULL, "The router to other subnets"),
	FLAG("dpdk-mtu", dpdk_mtu, FLAG_COUNT, "BYTES", NULL, "That port's MTU (1500)",
	     DPDK_MTU_MIN, DPDK_MTU_MAX),
	FLAG("dpdk-vlan", dpdk_vlan, FLAG_COUNT, "ID", NULL, "A tag for its frames", 0,
	     DPDK_VLAN_MAX),
	FLAG("dpdk-eal-args", dpdk_eal_args, FLAG_TEXT, "ARGS", NULL, "Passed to the EAL"),

	FLAG("json", json, FLAG_SWITCH, "", NULL, "Print the result as JSON"),
	FLAG("progress", progress, FLAG_SWITCH, "", NULL, "Show progress even without a terminal"),
	FLAG("help", help, FLAG_SWITCH, "", NULL, "Print this page"),
	FLAG("version", version, FLAG_SWITCH, "", NULL, "Print the version"),
};

static bool parse_number(const struct flag *flag, struct span text, void *field)
{
	double number = 0;

	if (flag->kind == FLAG_REAL) {
		if (!real_parse(text, field))
			return false;
		number = *(double *)field;
	} else {
		if (!integer_parse_unsigned(text, field))
			return false;
		number = (double)*(uint64_t *)field;
	}
	return number >= flag->min && number <= flag->max;
}

static int set_flag(struct options *options, const struct flag *flag, const char *text,
		    struct buffer *error)
{
	void *field = (char *)options + flag->offset;

	if (flag->kind == FLAG_TEXT) {
		*(const char **)field = text;
	} else if (flag->kind == FLAG_TEXTS) {
		*(const char **)buffer_extend(field, sizeof(text)) = text;
	} else if (!parse_number(flag, span_of(text), field)) {
		buffer_printf(error, "--%s takes a %snumber from %.16g to %.16g, not ", flag->name,
			      flag->kind == FLAG_COUNT ? "whole " : "", flag->min, flag->max);
		buffer_append_quoted(error, span_of(text));
		return -EINVAL;
	}
	return 0;
}

/* Reads "--name" or "--name=value". */
static const struct flag *find_flag(const char *word)
{
	struct span name = { word, strcspn(word, "=") };

	if (strncmp(word, "--", 2) != 0)
		return NULL;
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		if (span_equal(span_skip(name, 2), span_of(flags[i].name)))
			return &flags[i];
	return NULL;
}

int options_parse(struct options *options, int argc, char **argv, struct buffer *error)
{
	*options = (struct options){ 0 };
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		if (flags[i].initial)
			set_flag(options, &flags[i], flags[i].initial, error);

	for (int i = 1; i < argc; i++) {
		const struct flag *flag = find_flag(argv[i]);
		const char *equals = strchr(argv[i], '=');

		if (!flag || (flag->kind == FLAG_SWITCH && equals)) {
			buffer_append_quoted(error, span_of(argv[i]));
			buffer_printf(error, " is not a flag; --help lists them");
			return -EINVAL;
		}
		if (flag->kind == FLAG_SWITCH) {
			*((bool *)options + flag->offset) = true;
		} else if (!equals && i + 1 == argc) {
			buffer_printf(error, "--%s needs a value: %s", flag->name, flag->argument);
			return -EINVAL;
		} else if (set_flag(options, flag, equals ? equals + 1 : argv[++i], error) < 0) {
			return -EINVAL;
		}
	}
	return 0;
}

void options_release(struct options *options)
{
	buffer_free(&options->commands);
}

void options_print_help(void)
{
	puts("Usage: shrike-bench [FLAG ...]\n"
	     "Loads a RESP server, checks its replies, and reports rate and latency.\n");
	for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
		printf("  --%s %-*s %s", flag->name, 20 - (int)strlen(flag->name), flag->argument,
		       flag->help);
		if (flag->initial)
			printf(" (%s)", flag->initial);
		putchar('\n');
	}
	puts("\nIn a command, __key__ is the operation's key, __number__ that key's number,\n"
	     "__value__ its value, and __random:N__ a fresh number from 0 to N - 1.\n"
	     "The exit status is 1 for a wrong reply or a failed connection, and 2 for a bad "
	     "flag.");
}
