#include <fnmatch.h>
#include <stdio.h>

#include "metrics/names.h"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define MILLI 1e3
#define MICRO 1e6
#define NANO 1e9

/* Those that repeat another field, identify something, or are always 0 in Shrike. */
static const char *const *const left_out =
	LIST("*_human", "*_perc", "*_per_call", "instantaneous_*", "uptime_in_days",
	     "server_time_usec", "*_id", "*_replid*", "*_port", "*_host", "*_address", "*_version",
	     "arch_bits", "*_children", "total_forks", "latest_fork_usec", "active_defrag_running");

static const char *const *const counting_sections =
	LIST("Stats", "CPU", "Lcores", "Network", "Commandstats", "Errorstats");

/* Levels in those sections, and counts in the others. */
static const char *const *const gauges =
	LIST("pubsub*", "tracking_total_*", "migrate_cached_sockets", "*_max", "lcores",
	     "lcore_numa_node", "lcore_*_slot", "dpdk_link_up", "dpdk_link_speed*",
	     "dpdk_capturing", "dpdk_queues", "dpdk_mtu", "dpdk_mbufs*", "tcp_flows",
	     "tcp_half_open", "tcp_orphans", "tcp_time_waits", "tcp_reassembly_bytes");
static const char *const *const counters =
	LIST("lazyfreed_objects", "rdb_saves", "aof_rewrites", "aof_delayed_fsync",
	     "sentinel_total_tilt", "cluster_stats_*", "total_cluster_links_*");

/* Fields that end in one of these hold a word, and it names the label. */
static const char *const *const states = LIST("status", "state", "role", "guarantee", "policy");

/* The first that fits applies. A '*' carries its part of the field into the name. */
static const struct rename {
	const char *field, *name;
	double per_unit;
} renames[] = {
	{ "used_memory", "memory_used_bytes" },
	{ "used_memory_*", "memory_*_bytes" },
	{ "maxmemory", "memory_max_bytes" },
	{ "total_system_memory", "memory_system_bytes" },
	{ "*_ratio", "*_ratio" },
	{ "*_bytes", "*_bytes" },
	{ "mem_*", "memory_*_bytes" },
	{ "allocator_*", "allocator_*_bytes" },
	{ "used_cpu_*", "cpu_*_seconds" },
	{ "command_calls", "commands" },
	{ "error_count", "errors" },
	{ "db_expires", "db_expiring_keys" },
	{ "db_avg_ttl", "db_average_ttl_seconds", MILLI },
	{ "active_defrag_time", "active_defrag_seconds", MILLI },
	{ "replica_lag", "replica_lag_seconds" },
	{ "rdb_last_save_time", "rdb_last_save_timestamp_seconds" },
	{ "slowlog_commands_time_ms_max", "slowlog_commands_max_seconds", MILLI },
	{ "slowlog_commands_time_ms_sum", "slowlog_commands_seconds", MILLI },
	{ "*_mbps", "*_bytes_per_second", 8 / MICRO },
	{ "*_offset", "*_offset_bytes" },
	{ "*_in_seconds", "*_seconds" },
	{ "*_seconds_ago", "*_age_seconds" },
	{ "*_sec", "*_seconds" },
	{ "*_milliseconds", "*_seconds", MILLI },
	{ "*_ms", "*_seconds", MILLI },
	{ "*_usec", "*_seconds", MICRO },
	{ "*_us", "*_seconds", MICRO },
	{ "*_ns", "*_seconds", NANO },
	/* Prometheus keeps these endings for counters and histograms. */
	{ "*_total", "*" },
	{ "*_count", "*" },
	{ "*", "*" },
};

static bool is_among(const char *const *patterns, const char *name)
{
	while (*patterns && fnmatch(*patterns, name, 0) != 0)
		patterns++;
	return *patterns;
}

static void apply_rename(const char *field, struct naming *naming)
{
	const struct rename *rule = renames;

	while (fnmatch(rule->field, field, 0) != 0)
		rule++;

	const char *star = strchr(rule->name, '*');
	int before = (int)strcspn(rule->name, "*");
	int carried = star ? (int)(strlen(field) + 1 - strlen(rule->field)) : 0;

	snprintf(naming->name, sizeof(naming->name), "%.*s%.*s%s%s", before, rule->name, carried,
		 field + strcspn(rule->field, "*"), star ? star + 1 : "",
		 naming->type == METRIC_COUNTER ? "_total" : "");
	naming->per_unit = rule->per_unit ? rule->per_unit : 1;
}

static const char *state_label(const char *field)
{
	const char *gap = strrchr(field, '_');

	for (const char *const *state = states; *state; state++)
		if (strcmp(gap ? gap + 1 : field, *state) == 0)
			return *state;
	return NULL;
}

bool metric_name_field(const char *section, const char *field, struct naming *naming)
{
	if (field[strspn(field, "abcdefghijklmnopqrstuvwxyz0123456789_")] ||
	    is_among(left_out, field))
		return false;
	naming->state = state_label(field);

	bool counts = is_among(counting_sections, section) ? !is_among(gauges, field)
							   : is_among(counters, field);

	naming->type = counts && !naming->state ? METRIC_COUNTER : METRIC_GAUGE;
	if (counts && fnmatch("total_*", field, 0) == 0)
		field += strlen("total_");
	apply_rename(field, naming);
	return true;
}
