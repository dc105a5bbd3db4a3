/* The sections of INFO that describe the process and its data as they are now. */
#include <inttypes.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "commands/server/server.h"

#define S_PER_DAY 86400

/* A path may hold a line break, which must not start a field. */
static void append_path(struct buffer *text, const char *name, const char *path)
{
	buffer_printf(text, "%s:", name);
	for (; *path; path++)
		buffer_printf(text, "%c", *path == '\r' || *path == '\n' ? ' ' : *path);
	buffer_printf(text, "\r\n");
}

void info_server(struct node *node, struct buffer *text)
{
	const struct node_identity *identity = &node->identity;
	uint64_t uptime_s = (clock_monotonic_ns() - identity->started_ns) / NS_PER_S;
	char executable[PATH_MAX] = "";
	struct utsname system;

	uname(&system);
	if (readlink("/proc/self/exe", executable, sizeof(executable) - 1) < 0)
		executable[0] = '\0';
	buffer_printf(text,
		      "redis_version:" REDIS_VERSION "\r\n"
		      "shrike_version:" SHRIKE_VERSION "\r\n"
		      "os:%s %s %s\r\n"
		      "arch_bits:%zu\r\n"
		      "gcc_version:%d.%d.%d\r\n"
		      "resp_parser:%s\r\n"
		      "process_id:%d\r\n"
		      "run_id:%s\r\n"
		      "tcp_port:%" PRId64 "\r\n"
		      "server_time_usec:%" PRIu64 "\r\n"
		      "uptime_in_seconds:%" PRIu64 "\r\n"
		      "uptime_in_days:%" PRIu64 "\r\n",
		      system.sysname, system.release, system.machine, sizeof(void *) * CHAR_BIT,
		      __GNUC__, __GNUC_MINOR__, __GNUC_PATCHLEVEL__, identity->parser_name,
		      getpid(), identity->run_id, node_main_port(node), clock_unix_ns() / NS_PER_US,
		      uptime_s, uptime_s / S_PER_DAY);
	append_path(text, "executable", executable);
	append_path(text, "config_file", config_path(node->config));
}

void info_append_bytes(struct buffer *text, const char *name, uint64_t bytes)
{
	const char *unit = "BKMGTPE";
	double scaled = (double)bytes;

	for (; scaled >= KIB; unit++)
		scaled /= KIB;
	buffer_printf(text, "%s:%" PRIu64 "\r\n%s_human:%.*f%c\r\n", name, bytes, name,
		      bytes < KIB ? 0 : 2, scaled, *unit);
}

/* The lcores raise the peak only now and then, and it must not trail the use beside it. */
static size_t measure_use(struct node *node)
{
	size_t used = mem_used(), peak = node->peak_bytes;

	while (used > peak && !atomic_compare_exchange_weak(&node->peak_bytes, &peak, used))
		;
	return used;
}

static void append_excess(struct buffer *text, const char *name, size_t whole, size_t part)
{
	buffer_printf(text, "%s_ratio:%.2f\r\n%s_bytes:%" PRId64 "\r\n", name,
		      (double)whole / (double)MAX(part, 1), name, (int64_t)(whole - part));
}

/* The dataset includes its index, which grows with it. */
static void append_shares(const struct node *node, struct buffer *text, size_t used)
{
	size_t startup = node->identity.startup_bytes, clients = info_client_use(node).bytes;
	size_t overhead = MIN(startup + clients + node->uncounted_bytes, used);

	buffer_printf(text,
		      "used_memory_overhead:%zu\r\n"
		      "used_memory_dataset:%zu\r\n"
		      "used_memory_dataset_perc:%.2f%%\r\n"
		      "mem_clients_normal:%zu\r\n",
		      overhead, used - overhead,
		      100.0 * (double)(used - overhead) / (double)MAX(used - MIN(startup, used), 1),
		      clients);
}

void info_memory(struct node *node, struct buffer *text)
{
	size_t used = measure_use(node), peak = node->peak_bytes;
	struct mem_report report = mem_report();

	info_append_bytes(text, "used_memory", used);
	info_append_bytes(text, "used_memory_rss", report.rss_bytes);
	info_append_bytes(text, "used_memory_peak", peak);
	buffer_printf(text,
		      "used_memory_peak_perc:%.2f%%\r\n"
		      "used_memory_startup:%zu\r\n"
		      "allocator_allocated:%zu\r\n"
		      "allocator_active:%zu\r\n"
		      "allocator_resident:%zu\r\n",
		      100.0 * (double)used / (double)MAX(peak, 1), node->identity.startup_bytes,
		      report.allocated_bytes, report.active_bytes, report.resident_bytes);
	append_shares(node, text, used);
	info_append_bytes(text, "total_system_memory",
			  (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
	append_excess(text, "allocator_frag", report.active_bytes, report.allocated_bytes);
	append_excess(text, "allocator_rss", report.resident_bytes, report.active_bytes);
	append_excess(text, "rss_overhead", report.rss_bytes, report.resident_bytes);
	append_excess(text, "mem_fragmentation", report.rss_bytes, used);
	buffer_printf(text,
		      "mem_allocator:%s\r\n"
		      "lazyfree_pending_objects:%" PRIu64 "\r\n"
		      "lazyfreed_objects:%" PRIu64 "\r\n",
		      report.allocator, background_pending(node->keyspace->reaper),
		      background_finished(node->keyspace->reaper));
}

static void append_cpu_time(struct buffer *text, int who, const char *suffix)
{
	struct rusage usage;

	getrusage(who, &usage);
	buffer_printf(text, "used_cpu_sys%s:%ld.%06ld\r\nused_cpu_user%s:%ld.%06ld\r\n", suffix,
		      usage.ru_stime.tv_sec, usage.ru_stime.tv_usec, suffix, usage.ru_utime.tv_sec,
		      usage.ru_utime.tv_usec);
}

void info_cpu(UNUSED struct node *node, struct buffer *text)
{
	append_cpu_time(text, RUSAGE_SELF, "");
	append_cpu_time(text, RUSAGE_CHILDREN, "_children");
}

void info_keyspace(struct node *node, struct buffer *text)
{
	uint64_t now_ms = clock_unix_ns() / NS_PER_MS;

	for (unsigned db = 0; db < node->keyspace->database_count; db++) {
		struct database_totals totals = keyspace_totals(node->keyspace, db);

		if (totals.keys)
			buffer_printf(text,
				      "db%u:keys=%" PRIu64 ",expires=%" PRIu64 ",avg_ttl=%" PRIu64
				      ",subexpiry=%" PRIu64 "\r\n",
				      db, totals.keys, totals.expiring,
				      MAX(totals.mean_expiry_ms, now_ms) - now_ms,
				      totals.timed_hashes);
	}
}
