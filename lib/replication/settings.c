#include <limits.h>

#include "replication/state.h"

bool endpoint_set(struct endpoint *endpoint, struct span host, uint16_t port)
{
	if (host.len == 0 || host.len >= sizeof(endpoint->host))
		return false;
	/* It appears in INFO, whose lines and fields it must not split. */
	for (size_t i = 0; i < host.len; i++)
		if ((uint8_t)host.data[i] <= ' ' || host.data[i] == ',')
			return false;

	struct endpoint fresh = { .port = port };

	span_copy(fresh.host, host);
	*endpoint = fresh;
	return true;
}

static int parse_primary(void *field, const struct span *words, uint32_t count,
			 struct buffer *error)
{
	uint64_t port;

	if (count == 0 || (count == 2 && span_is(words[0], "no") && span_is(words[1], "one"))) {
		*(struct endpoint *)field = (struct endpoint){ 0 };
		return 0;
	}
	if (count != 2)
		return config_refuse(error, "wrong number of arguments");
	if (!integer_parse_unsigned(words[1], &port) || port > UINT16_MAX)
		return config_refuse(error, "Invalid master port");
	return endpoint_set(field, words[0], port) ? 0
						   : config_refuse(error, "Invalid master host");
}

static void format_primary(const void *field, struct buffer *out)
{
	const struct endpoint *primary = field;
	const struct node *node =
		CONTAINER_OF(field, struct replication, settings.primary)->link.node;

	/* A cluster node's role is in nodes.conf, and a `replicaof` line would stop it starting. */
	if (primary->host[0] && !(node && node->clustered)) {
		config_append_word(out, span_of(primary->host));
		buffer_printf(out, " %u", primary->port);
	}
}

static int apply(void *context, UNUSED struct buffer *error)
{
	struct node *node = context;

	replicas_count_good(node);
	replication_set_hooks(node);
	return 0;
}

static const char *const error_behaviors[] = { "resync", "ignore", "panic", "panic-on-replicas",
					       NULL };

#define SETTINGS_OWNER struct replication
const struct setting replication_settings[] = {
	SETTING_CUSTOM("replicaof", settings.primary, .alias = "slaveof",
		       .flags = SETTING_STARTUP_ONLY, .parse = parse_primary,
		       .format = format_primary,
		       .help = "The host and port of the primary to follow; REPLICAOF changes it"),
	SETTING_TEXT("masterauth", settings.password, .flags = SETTING_SECRET,
		     .help = "The password that a replica gives its primary"),
	SETTING_TEXT("masteruser", settings.user, .flags = SETTING_SECRET,
		     .help = "The user that a replica logs in as; empty for the default one"),
	SETTING_BOOL("replica-read-only", settings.read_only, .alias = "slave-read-only",
		     .initial = true, .help = "Whether a replica refuses its clients' writes"),
	SETTING_BOOL("replica-serve-stale-data", settings.serves_stale,
		     .alias = "slave-serve-stale-data", .initial = true,
		     .help = "Whether a replica answers while its link to the primary is down"),
	SETTING_BOOL("replica-ignore-maxmemory", settings.ignores_maxmemory,
		     .alias = "slave-ignore-maxmemory", .initial = true, .flags = SETTING_FIXED,
		     .help = "A replica evicts only what its primary evicts"),
	SETTING_INT("replica-priority", settings.priority, .alias = "slave-priority",
		    .initial = 100, .max = INT_MAX,
		    .help = "Sentinels promote the replica with the lowest, but never one with 0"),
	SETTING_BOOL("replica-announced", settings.announced, .initial = true,
		     .help = "Whether sentinels tell clients about this replica"),
	SETTING_TEXT("replica-announce-ip", settings.announced_host, .alias = "slave-announce-ip",
		     .help = "The address that the primary lists for this replica; empty for the "
			     "connection's"),
	SETTING_INT("replica-announce-port", settings.announced_port,
		    .alias = "slave-announce-port", .max = UINT16_MAX,
		    .help = "The port that the primary lists for this replica; 0 for `port`"),
	SETTING_INT("min-replicas-to-write", settings.min_replicas, .alias = "min-slaves-to-write",
		    .max = INT_MAX, .apply = apply,
		    .help = "A primary with fewer live replicas refuses writes"),
	SETTING_INT("min-replicas-max-lag", settings.max_lag_s, .alias = "min-slaves-max-lag",
		    .initial = 10, .max = INT_MAX, .apply = apply,
		    .help = "Seconds of silence after which a replica no longer counts as live; 0 "
			    "turns the check off"),
	SETTING_BYTES("repl-backlog-size", settings.backlog_bytes, .min = 1, .initial = MIB,
		      .apply = apply,
		      .help = "How much history is kept for replicas that connect again"),
	SETTING_INT("repl-backlog-ttl", settings.backlog_ttl_s, .initial = 3600,
		    .help = "Seconds without a replica after which a primary frees its backlog; 0 "
			    "for never"),
	SETTING_INT("repl-timeout", settings.timeout_s, .min = 1, .max = INT_MAX, .initial = 60,
		    .help = "Seconds of silence after which either end gives a link up"),
	SETTING_INT("repl-ping-replica-period", settings.ping_period_s,
		    .alias = "repl-ping-slave-period", .min = 1, .max = INT_MAX, .initial = 10,
		    .help = "Seconds between a primary's pings to its replicas"),
	SETTING_ENUM("propagation-error-behavior", settings.error_behavior,
		     .choices = error_behaviors,
		     .help = "What a replica does, besides logging it, when a command from its "
			     "primary fails"),
	{ 0 },
};
