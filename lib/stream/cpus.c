#include <stdlib.h>

#include "stream/cpus.h"

bool cpus_take_mark(const char **at, char expected)
{
	while (**at == ' ')
		++*at;
	if (**at != expected)
		return false;
	++*at;
	return true;
}

static bool read_number(const char **at, unsigned long *number)
{
	char *end;

	*at += strspn(*at, " ");
	if (**at < '0' || **at > '9')
		return false;
	*number = strtoul(*at, &end, 10);
	*at = end;
	return *number < CPU_SETSIZE;
}

static bool read_range(const char **at, cpu_set_t *set)
{
	unsigned long first, last, stride = 1;

	if (!read_number(at, &first))
		return false;
	last = first;
	if (cpus_take_mark(at, '-') && !read_number(at, &last))
		return false;
	if (cpus_take_mark(at, ':') && (!read_number(at, &stride) || stride == 0))
		return false;
	for (unsigned long i = first; i <= last; i += stride)
		CPU_SET(i, set);
	return first <= last;
}

bool cpus_take_set(const char **at, cpu_set_t *set, bool *grouped)
{
	CPU_ZERO(set);
	*grouped = cpus_take_mark(at, '(');
	do {
		if (!read_range(at, set))
			return false;
	} while (*grouped && cpus_take_mark(at, ','));
	return !*grouped || cpus_take_mark(at, ')');
}

bool cpus_add_list(cpu_set_t *set, const char *list)
{
	while (*list)
		if (!read_range(&list, set) || (!cpus_take_mark(&list, ',') && *list))
			return false;
	return true;
}

void cpus_append(struct buffer *text, const cpu_set_t *set)
{
	const char *separator = "";

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		int first = cpu;

		if (!CPU_ISSET(cpu, set))
			continue;
		while (CPU_ISSET(cpu + 1, set))
			cpu++;
		buffer_printf(text, first == cpu ? "%s%d" : "%s%d-%d", separator, first, cpu);
		separator = ",";
	}
}
