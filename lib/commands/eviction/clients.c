/* The value of `maxmemory-clients`. The dispatcher enforces it. */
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

size_t client_limit_bytes(const struct eviction *settings)
{
	struct client_limit limit = settings->client_limit;
	size_t bytes = limit.is_percentage ? settings->limit_bytes / WHOLE_PERCENT * limit.amount
					   : limit.amount;

	return bytes ?: (size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2;
}
