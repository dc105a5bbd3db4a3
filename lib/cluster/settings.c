#include <ctype.h>

#include "cluster/state.h"
#include "replication/replication.h"

/* Times are multiplied by small factors. */
#define TIMEOUT_MS_MAX (INT64_MAX / 16)

static uint16_t announced_or(int64_t announced, int64_t real)
{
	return announced ? announced : real;
}

void cluster_apply_settings(struct node *node)
{
	struct cluster *cluster = cluster_of(node);
	const struct cluster_settings *settings = &cluster->settings;
	struct cluster_node announced = {
		.plain_port = announced_or(settings->announced_port, node->identity.port),
		.tls_port = announced_or(settings->announced_tls_port, node->identity.tls_port),
		.bus_port = announced_or(settings->announced_bus_port, cluster->bus_port),
		.shard_port = node->identity.shard_port,
		.shard_count = node->identity.shard_count,
	};

	if (!cluster->topology)
		return;
	span_copy(announced.ip, span_of(settings->announced_ip));
	span_copy(announced.hostname, span_of(settings->announced_hostname));
	span_copy(announced.human_name, span_of(settings->announced_name));

	struct topology *topology = cluster_lock(node);

	topology->options = settings->topology;
	topology->data.ping_period_ms = replication_ping_period_s(node) * MS_PER_S;
	cluster->link_bytes_max = settings->link_bytes_max;
	topology_announce(topology, &announced);
	cluster_unlock(node);
}

static int apply(void *context, UNUSED struct buffer *error)
{
	cluster_apply_settings(context);
	return 0;
}

static int store_text(char *field, struct span text)
{
	*span_copy(field, text) = '\0';
	return 0;
}

static int parse_ip(void *field, const struct span *words, UNUSED uint32_t count,
		    struct buffer *error)
{
	if (!cluster_is_word(words[0], CLUSTER_IP_BYTES))
		return config_refuse(error,
				     "Cluster announce IP must be a valid IPv4/IPv6 address or "
				     "hostname of less than %d characters",
				     CLUSTER_IP_BYTES);
	return store_text(field, words[0]);
}

static int parse_hostname(void *field, const struct span *words, UNUSED uint32_t count,
			  struct buffer *error)
{
	if (words[0].len >= CLUSTER_NAME_BYTES)
		return config_refuse(error, "Hostnames must be less than %d characters",
				     CLUSTER_NAME_BYTES);
	for (const char *letter = words[0].data; *letter; letter++)
		if (!isalnum((uint8_t)*letter) && *letter != '-' && *letter != '.')
			return config_refuse(error, "Hostnames may only contain alphanumeric "
						    "characters, hyphens or dots");
	return store_text(field, words[0]);
}

static int parse_name(void *field, const struct span *words, UNUSED uint32_t count,
		      struct buffer *error)
{
	if (!cluster_is_word(words[0], CLUSTER_NAME_BYTES))
		return config_refuse(error,
				     "Announced human node name contained invalid character, "
				     "or more than %d",
				     CLUSTER_NAME_BYTES - 1);
	return store_text(field, words[0]);
}

static void format_text(const void *field, struct buffer *out)
{
	buffer_append(out, span_of(field));
}

static const char *const endpoint_kinds[] = { "ip", "hostname", "unknown-endpoint", NULL };

#define SETTINGS_OWNER struct cluster
#define ANNOUNCED_TEXT(name, field, parser, ...)                                           \
	SETTING_CUSTOM(name, settings.field, .flags = SETTING_ONE_WORD, .parse = (parser), \
		       .format = format_text, .apply = apply, __VA_ARGS__)
#define ANNOUNCED_PORT(name, field, ...) \
	SETTING_INT(name, settings.field, .max = UINT16_MAX, .apply = apply, __VA_ARGS__)
#define RULE(kind, name, field, ...) \
	SETTING_##kind(name, settings.topology.field, .apply = apply, __VA_ARGS__)

const struct setting cluster_setting_rows[] = {
	SETTING_BOOL("cluster-enabled", settings.enabled, .flags = SETTING_STARTUP_ONLY,
		     .help = "Whether the node is part of a Redis Cluster"),
	SETTING_TEXT("cluster-config-file", settings.config_file, .initial_text = "nodes.conf",
		     .flags = SETTING_STARTUP_ONLY,
		     .help = "Where the node keeps its id and what it knows of the cluster"),
	SETTING_INT("cluster-port", settings.bus_port, .max = UINT16_MAX,
		    .flags = SETTING_STARTUP_ONLY,
		    .help = "The bus's port; 0 means the clients' port plus 10000"),
	RULE(INT, "cluster-node-timeout", timeout_ms, .initial = 15000, .max = TIMEOUT_MS_MAX,
	     .help = "For how many milliseconds a node may be silent before it is suspected"),
	RULE(INT, "cluster-ping-interval", ping_period_ms, .flags = SETTING_HIDDEN,
	     .help = "After how many milliseconds each node is pinged again; 0 for half the "
		     "timeout"),
	RULE(BOOL, "cluster-require-full-coverage", needs_full_coverage, .initial = true,
	     .help = "Whether the whole cluster is down while any slot is not served"),
	RULE(BOOL, "cluster-replica-no-failover", never_fails_over,
	     .alias = "cluster-slave-no-failover",
	     .help = "Whether a replica takes over only by CLUSTER FAILOVER"),
	RULE(INT, "cluster-replica-validity-factor", validity_factor, .initial = 10,
	     .max = INT32_MAX, .alias = "cluster-slave-validity-factor",
	     .help = "After how many timeouts without its primary a replica is too stale to take "
		     "over; 0 for never"),
	RULE(BOOL, "cluster-allow-replica-migration", replicas_migrate, .initial = true,
	     .help = "Whether a spare replica moves to a primary that has lost its own, and a "
		     "primary "
		     "that has given its slots away becomes a replica"),
	RULE(INT, "cluster-migration-barrier", migration_barrier, .initial = 1, .max = INT32_MAX,
	     .help = "How many working replicas a primary keeps when one of them migrates"),
	ANNOUNCED_TEXT("cluster-announce-ip", announced_ip, parse_ip,
		       .help = "The address that others are told; empty for the one that they see"),
	ANNOUNCED_TEXT("cluster-announce-hostname", announced_hostname, parse_hostname,
		       .help = "The host name that clients are told"),
	ANNOUNCED_TEXT("cluster-announce-human-nodename", announced_name, parse_name,
		       .help = "A name for this node in other nodes' logs"),
	ANNOUNCED_PORT("cluster-announce-port", announced_port,
		       .help = "The port that others are told; 0 for `port`"),
	ANNOUNCED_PORT("cluster-announce-tls-port", announced_tls_port,
		       .help = "The TLS port that others are told; 0 for `tls-port`"),
	ANNOUNCED_PORT("cluster-announce-bus-port", announced_bus_port,
		       .help = "The bus port that others are told; 0 for the real one"),
	SETTING_ENUM("cluster-preferred-endpoint-type", settings.endpoint_kind,
		     .choices = endpoint_kinds,
		     .help = "How redirections and CLUSTER SLOTS name a node"),
	SETTING_BYTES("cluster-link-sendbuf-limit", settings.link_bytes_max, .apply = apply,
		      .help = "A bus link with more than this unsent is closed; 0 for no limit"),
	{ 0 },
};
