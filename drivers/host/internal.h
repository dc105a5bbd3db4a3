#pragma once

#include <glob.h>
#include <limits.h>

#include "host/host.h"

#define NODE_FOLDER "/sys/devices/system/node/node"

/* Short text by value, so that nothing needs freeing. */
struct text {
	char chars[PATH_MAX];
};

/* tree.c. These take a path on the judged machine, as a format. */
struct text tree_path(const struct host *host, const char *format, ...) PRINTF_LIKE(2);
/* The file's first line, or the last part of the link's target; "" if it is missing. */
struct text tree_line(const struct host *host, const char *format, ...) PRINTF_LIKE(2);
struct text tree_link(const struct host *host, const char *format, ...) PRINTF_LIKE(2);
/* Decimal, or hexadecimal after 0x; -1 if the file is missing. */
long tree_number(const struct host *host, const char *format, ...) PRINTF_LIKE(2);
/* The caller frees these with globfree(). */
glob_t tree_glob(const struct host *host, const char *format, ...) PRINTF_LIKE(2);
size_t tree_count(const struct host *host, const char *format, ...) PRINTF_LIKE(2);

/* numa.c. The node of an lcore's first CPU. */
int host_node_of(const struct host *host, const cpu_set_t *cpus);
