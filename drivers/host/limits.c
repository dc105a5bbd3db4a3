/* Ordinary memory, and the limits that the kernel sets. */
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "host/internal.h"

#define TRANSPARENT_PAGES "/sys/kernel/mm/transparent_hugepage/enabled"

static void check_memory(struct host *host, const struct host_needs *needs)
{
	struct text line = tree_line(host, "/proc/meminfo"); /* begins with MemTotal, in kB */
	size_t total_mb = strtoul(line.chars + strcspn(line.chars, " "), NULL, 10) / KIB;
	size_t left_mb = total_mb - MIN(total_mb, needs->locked_bytes / MIB);

	if (needs->value_bytes / MIB > left_mb) {
		host_found(host, FINDING_WARNING, "memory",
			   "maxmemory is %zu MB, but the machine can give %zu MB",
			   needs->value_bytes / MIB, left_mb);
		host_fix(host, "set: maxmemory %zumb", left_mb / 4 * 3);
	}
	if (strstr(tree_line(host, TRANSPARENT_PAGES).chars, "[never]")) {
		host_found(host, FINDING_WARNING, "memory",
			   "transparent huge pages are off, which slows look-ups");
		host_fix(host, "echo madvise > " TRANSPARENT_PAGES);
	}
}

static struct rlimit limit_on(int resource)
{
	struct rlimit limit;

	getrlimit(resource, &limit);
	return limit;
}

static void check_process(struct host *host, const struct host_needs *needs)
{
	rlim_t files = limit_on(RLIMIT_NOFILE).rlim_max, locked = limit_on(RLIMIT_MEMLOCK).rlim_cur;

	if (files < needs->files) {
		host_found(host, FINDING_WARNING, "limits",
			   "%lu files may be open, and maxclients needs %u", files, needs->files);
		host_fix(host, "ulimit -n %u", needs->files);
	}
	if (locked < needs->locked_bytes && geteuid() != 0) {
		host_found(host, FINDING_FAILURE, "limits",
			   "%lu MB may be locked in memory, and the NIC needs %zu MB", locked / MIB,
			   needs->locked_bytes / MIB);
		host_fix(host, "ulimit -l unlimited");
	}
}

void host_check_limits(struct host *host, const struct host_needs *needs)
{
	unsigned before = host->warnings + host->failures;
	long backlog = tree_number(host, "/proc/sys/net/core/somaxconn");

	check_memory(host, needs);
	check_process(host, needs);
	if (backlog >= 0 && backlog < needs->backlog) {
		host_found(host, FINDING_WARNING, "limits", "the kernel cuts tcp-backlog to %ld",
			   backlog);
		host_fix(host, "sysctl net.core.somaxconn=%u", needs->backlog);
	}
	if (host->warnings + host->failures == before)
		host_found(host, FINDING_OK, "limits", "memory, open files and backlog");
}
