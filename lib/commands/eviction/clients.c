/* The value of `maxmemory-clients`. The dispatcher enforces it. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "commands/eviction/eviction.h"

#define WHOLE_PERCENT 100

int client_limit_parse(void *field, const struct span *words, UNUSED uint32_t count,
		       struct buffer *error)
{
	struct span text = words[0];
	struct client_limit limit = { .is_percentage = text.len && text.data[text.len - 1] == '%' };

	text.len -= limit.is_percentage;
	if (limit.is_percentage ? !integer_parse(text, &limit.amount) || limit.amount < 0
				: !config_parse_bytes(text, &limit.amount))
		return config_refuse(error, "argument must be a memory or percent value");
	if (limit.is_percentage && limit.amount > WHOLE_PERCENT)
		return config_refuse(error, "percentage argument must be less or equal to 100");
	*(struct client_limit *)field = limit;
	return 0;
}

void client_limit_format(const void *field, struct buffer *out)
{
	const struct client_limit *limit = field;

	buffer_printf(out, "%ld%s", limit->amount, limit->is_percentage ? "%" : "");
}

/* False unless the file has a line that begins with `prefix`, which is left out. */
static bool read_line(const char *path, const char *prefix, char line[PATH_MAX])
{
	FILE *file = fopen(path, "re");
	bool found = false;

	while (file && !found && fgets(line, PATH_MAX, file))
		found = strncmp(line, prefix, strlen(prefix)) == 0;
	if (file)
		fclose(file);
	if (found) {
		line[strcspn(line, "\n")] = '\0';
		memmove(line, line + strlen(prefix), strlen(line) - strlen(prefix) + 1);
	}
	return found;
}

/* The machine's memory, or the lowest limit of the process's cgroup and those above it. */
static size_t usable_bytes(void)
{
	size_t bytes = (size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	char group[PATH_MAX], limit[PATH_MAX];

	if (!read_line("/proc/self/cgroup", "0::", group))
		return bytes;
	for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
		struct buffer path = { 0 };

		*end = '\0';
		buffer_printf(&path, "/sys/fs/cgroup%s/memory.max", group);
		if (read_line(path.data, "", limit))
			bytes = MIN(bytes, strtoul(limit, NULL, 10) ?: SIZE_MAX);
		buffer_free(&path);
	}
	return bytes;
}

size_t client_limit_bytes(const struct eviction *settings)
{
	struct client_limit limit = settings->client_limit;
	size_t bytes = limit.is_percentage ? settings->limit_bytes / WHOLE_PERCENT * limit.amount
					   : limit.amount;

	return bytes ?: usable_bytes() / 2;
}
