#include <numa.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "stream/cpus.h"
#include "stream/lcores.h"

/* Enough to fill a fast NIC; a larger machine is not taken over unasked. */
#define DEFAULT_LCORES_MAX 16

struct lcore_threads {
	unsigned count;
	struct lcore_thread {
		pthread_t id;
		unsigned index, numa_node;
		void (*main)(void *context, unsigned index);
		void *context;
	} threads[LCORES_MAX];
};

/* Adds an lcore on `cpus`, or with NULL on the CPU `id` alone. */
static void add_lcore(struct lcores *lcores, int id, const cpu_set_t *cpus)
{
	if (cpus)
		lcores->cpus[lcores->count] = *cpus;
	else
		CPU_SET(id, &lcores->cpus[lcores->count]);
	lcores->count++;
}

/* Returns NULL, or what is wrong with the list. */
static const char *read_list(struct lcores *lcores, const char *at)
{
	static const char *const bad_syntax =
		"write CPU numbers as in 0, 2-9, 0,2,4 or (0-3)@(0,1)";
	cpu_set_t seen, ids, cpus;
	bool floating, grouped;

	CPU_ZERO(&seen);
	do {
		if (!cpus_take_set(&at, &ids, &floating))
			return bad_syntax;
		cpus = ids;
		if (cpus_take_mark(&at, '@')) {
			floating = true;
			if (!cpus_take_set(&at, &cpus, &grouped))
				return bad_syntax;
		}
		for (int id = 0; id < CPU_SETSIZE; id++) {
			if (!CPU_ISSET(id, &ids))
				continue;
			if (CPU_ISSET(id, &seen))
				return "name each once; (0-1)@0 puts two lcores on one CPU";
			if (lcores->count == LCORES_MAX)
				return "list at most 64";
			CPU_SET(id, &seen);
			add_lcore(lcores, id, floating ? &cpus : NULL);
		}
	} while (cpus_take_mark(&at, ','));
	return *at ? bad_syntax : NULL;
}
_Static_assert(LCORES_MAX == 64, "read_list() names the limit");

/* How many CPUs' worth of time a container grants, rounded up. */
static unsigned long quota_cpus(void)
{
	FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
	char line[64], *end;
	unsigned long quota = 0, period = 0;

	if (!file)
		return ULONG_MAX;
	if (fgets(line, sizeof(line), file)) {
		quota = strtoul(line, &end, 10);
		period = strtoul(end, NULL, 10);
	}
	fclose(file);
	return quota && period ? howmany(quota, period) : ULONG_MAX;
}

static void choose_default(struct lcores *lcores, const cpu_set_t *allowed)
{
	unsigned long quota = quota_cpus();

	for (int cpu = 0; cpu < CPU_SETSIZE && lcores->count < MIN(quota, DEFAULT_LCORES_MAX);
	     cpu++)
		if (CPU_ISSET(cpu, allowed))
			add_lcore(lcores, cpu, NULL);
}

static cpu_set_t cpus_in_use(const struct lcores *lcores)
{
	cpu_set_t used;

	CPU_ZERO(&used);
	for (unsigned i = 0; i < lcores->count; i++)
		CPU_OR(&used, &used, &lcores->cpus[i]);
	return used;
}

static cpu_set_t cpus_allowed(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		panic("cannot read the CPU affinity: %s", strerror(errno));
	return allowed;
}

static int first_cpu(const cpu_set_t *set)
{
	int cpu = 0;

	while (cpu < CPU_SETSIZE && !CPU_ISSET(cpu, set))
		cpu++;
	return cpu;
}

static cpu_set_t cpus_without(cpu_set_t set, cpu_set_t removed)
{
	CPU_AND(&removed, &removed, &set);
	CPU_XOR(&set, &set, &removed);
	return set;
}

static int refuse(struct buffer *error, const char *text, const char *fix)
{
	buffer_printf(error, "lcores ");
	buffer_append_quoted(error, span_of(text));
	buffer_printf(error, ": %s", fix);
	return -EINVAL;
}

int lcores_parse(struct lcores *lcores, const char *text, struct buffer *error)
{
	cpu_set_t allowed = cpus_allowed();
	const char *mistake = NULL;

	memset(lcores, 0, sizeof(*lcores));
	if (*text)
		mistake = read_list(lcores, text);
	else
		choose_default(lcores, &allowed);
	if (mistake)
		return refuse(error, text, mistake);

	cpu_set_t used = cpus_in_use(lcores), missing = cpus_without(used, allowed);
	int places = 0;

	if (CPU_COUNT(&missing)) {
		refuse(error, text, "this process cannot run on CPU ");
		cpus_append(error, &missing);
		buffer_printf(error, "; give CPU numbers, not a count, from ");
		cpus_append(error, &allowed);
		return -EINVAL;
	}
	for (unsigned i = 0; i < lcores->count; i++) {
		int node = numa_available() < 0 ? 0 : numa_node_of_cpu(first_cpu(&lcores->cpus[i]));

		lcores->numa_nodes[i] = MAX(node, 0);
		places += CPU_COUNT(&lcores->cpus[i]);
	}
	lcores->share_cpus = places > CPU_COUNT(&used);
	return 0;
}

void lcores_avoid(const struct lcores *lcores)
{
	cpu_set_t left = cpus_without(cpus_allowed(), cpus_in_use(lcores));

	if (CPU_COUNT(&left))
		sched_setaffinity(0, sizeof(left), &left);
}

static void *run_thread(void *argument)
{
	const struct lcore_thread *thread = argument;
	char name[16];

	snprintf(name, sizeof(name), "lcore-%u", thread->index);
	pthread_setname_np(pthread_self(), name);
	mem_thread_start(thread->numa_node);
	thread->main(thread->context, thread->index);
	return NULL;
}

struct lcore_threads *lcores_start(const struct lcores *lcores,
				   void (*main)(void *context, unsigned index), void *context)
{
	struct lcore_threads *threads = mem_zalloc(sizeof(*threads));

	threads->count = lcores->count;
	for (unsigned i = 0; i < lcores->count; i++) {
		struct lcore_thread *thread = &threads->threads[i];
		pthread_attr_t attributes;

		*thread = (struct lcore_thread){ .index = i,
						 .numa_node = lcores->numa_nodes[i],
						 .main = main,
						 .context = context };
		pthread_attr_init(&attributes);
		pthread_attr_setaffinity_np(&attributes, sizeof(cpu_set_t), &lcores->cpus[i]);

		int error = pthread_create(&thread->id, &attributes, run_thread, thread);

		if (error)
			panic("cannot start lcore %u: %s", i, strerror(error));
		pthread_attr_destroy(&attributes);
	}
	return threads;
}

void lcores_join(struct lcore_threads *threads)
{
	for (unsigned i = 0; i < threads->count; i++)
		pthread_join(threads->threads[i].id, NULL);
	mem_free(threads);
}
