/* Which CPUs the lcores and the control threads run on, with Redis's lists for them. */
#include "stream/cpus.h"
#include "engine/internal.h"

static int add_cpus(cpu_set_t *cpus, const char *list, struct buffer *error)
{
	return cpus_add_list(cpus, list)
		       ? 0
		       : config_refuse(error, "'%s' is not a list of CPUs, such as 1,3 or 0-7:2",
				       list);
}

int engine_choose_lcores(struct engine *engine, struct buffer *error)
{
	const char *lcores = engine->settings.lcores;
	struct buffer list = { 0 };
	cpu_set_t cpus = { 0 };

	if (add_cpus(&cpus, engine->cpu_lists.server, error))
		return -EINVAL;
	cpus_append(&list, &cpus);

	int result =
		lcores_parse(&engine->lcores, *lcores || !list.len ? lcores : list.data, error);

	buffer_free(&list);
	return result;
}

int engine_place_threads(struct engine *engine, struct buffer *error)
{
	const struct cpu_lists *lists = &engine->cpu_lists;
	cpu_set_t control = { 0 };

	if (engine_choose_lcores(engine, error) || add_cpus(&control, lists->background, error) ||
	    add_cpus(&control, lists->save, error) || add_cpus(&control, lists->rewrite, error))
		return -EINVAL;
	if (!CPU_COUNT(&control))
		lcores_avoid(&engine->lcores);
	else if (sched_setaffinity(0, sizeof(control), &control))
		return config_refuse(error,
				     "This process may use none of the CPUs in `bio-cpulist`, "
				     "`bgsave-cpulist` and `aof-rewrite-cpulist`.");
	return 0;
}

#define SETTINGS_OWNER struct cpu_lists
#define AT_START .flags = SETTING_STARTUP_ONLY
const struct setting engine_cpu_rows[] = {
	SETTING_TEXT("server-cpulist", server, .alias = "server_cpulist", AT_START,
		     .help = "CPUs that get an lcore each, such as `0-7:2`, if `lcores` is empty"),
	SETTING_TEXT("bio-cpulist", background, .alias = "bio_cpulist", AT_START,
		     .help = "CPUs for the control threads; by default, those with no lcore"),
	SETTING_TEXT("bgsave-cpulist", save, .alias = "bgsave_cpulist", AT_START,
		     .help = "Adds to `bio-cpulist`, since control threads write the snapshots"),
	SETTING_TEXT("aof-rewrite-cpulist", rewrite, .alias = "aof_rewrite_cpulist", AT_START,
		     .help = "Adds to `bio-cpulist`, since control threads rewrite the AOF"),
	{ 0 },
};
