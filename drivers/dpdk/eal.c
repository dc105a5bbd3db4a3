#include <glob.h>
#include <numa.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_log.h>

#include "dpdk/eal.h"
#include "dpdk/refuse.h"

#define COMPLAINT_BYTES_MAX 200
/* Ample for ethdev's tables and a driver's own state. */
#define NODE_BYTES_MIN (16 * MIB)

static struct {
	bool running;
	_Atomic bool quiet;
	FILE *log, *chatter, *real_stdout, *real_stderr;
	struct buffer words; /* the EAL keeps pointers into its arguments */
	char complaint[COMPLAINT_BYTES_MAX];
} eal;

static const char *const small_page_options[] = { "--no-huge", NULL };
static const char *const huge_page_options[] = { "--in-memory", "--socket-", NULL };
/* These keep huge pages in files, which --in-memory forbids. */
static const char *const huge_file_options[] = { "--huge-", "--legacy-mem", NULL };
static const char *const cpu_options[] = {
	"-l", "-c", "-s", "-S", "--lcores", "--main-lcore", NULL
};
static const char *const bus_options[] = { "-a", "--allow", "-b", "--block", "--no-pci", NULL };
static const char *const exiting_options[] = { "-h", "--help", NULL };

static struct span without_newline(const char *text, size_t len)
{
	while (len && (text[len - 1] == '\n' || text[len - 1] == '.'))
		len--;
	return (struct span){ text, len };
}

static ssize_t write_log(void *cookie UNUSED, const char *text, size_t len)
{
	struct span line = without_newline(text, len);
	int level = rte_log_cur_msg_loglevel();
	bool serious = level <= (int)RTE_LOG_WARNING;

	if (eal.quiet && level <= (int)RTE_LOG_ERR && !*eal.complaint)
		snprintf(eal.complaint, sizeof(eal.complaint), "%.*s", SPAN_ARGS(line, len));
	logger_print(serious && !eal.quiet ? LOGGER_WARNING : LOGGER_VERBOSE, "DPDK: %.*s",
		     SPAN_ARGS(line, len));
	return (ssize_t)len;
}

static ssize_t write_chatter(void *cookie UNUSED, const char *text, size_t len)
{
	logger_print(LOGGER_DEBUG, "DPDK: %.*s", SPAN_ARGS(without_newline(text, len), len));
	return (ssize_t)len;
}

/* The streams stay open: DPDK's threads may still hold them. */
static void open_streams(void)
{
	eal.log = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = write_log });
	eal.chatter = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = write_chatter });
	ASSERT(eal.log && eal.chatter);
	setlinebuf(eal.chatter);
	rte_openlog_stream(eal.log);
	eal.real_stdout = stdout;
	eal.real_stderr = stderr;
}

void eal_set_quiet(bool quiet)
{
	if (!eal.log)
		open_streams();
	eal.quiet = quiet;
	/* The EAL's usage text, libbpf and libxdp go around rte_log(), to the standard streams. */
	stdout = quiet ? eal.chatter : eal.real_stdout;
	stderr = quiet ? eal.chatter : eal.real_stderr;
}

const char *eal_take_complaint(int error_number)
{
	static char taken[COMPLAINT_BYTES_MAX];

	snprintf(taken, sizeof(taken), "%s",
		 *eal.complaint ? eal.complaint : rte_strerror(error_number));
	*eal.complaint = '\0';
	return taken;
}

static bool has_option(const char *arguments, const char *const *options)
{
	for (const char *word = arguments; *(word += strspn(word, " \t"));
	     word += strcspn(word, " \t"))
		for (const char *const *option = options; *option; option++)
			if (strncmp(word, *option, strlen(*option)) == 0)
				return true;
	return false;
}

/* -1 if the file is missing. */
static long read_number(const char *path)
{
	FILE *file = fopen(path, "re");
	long number;

	if (!file)
		return -1;
	if (fscanf(file, "%ld", &number) != 1)
		number = -1;
	fclose(file);
	return number;
}

/* `folder` is the machine's or one NUMA node's. */
static size_t free_huge_bytes(const char *folder)
{
	char pattern[128];
	glob_t pools;
	size_t total = 0;

	snprintf(pattern, sizeof(pattern), "%s/hugepages/hugepages-*kB/free_hugepages", folder);
	if (glob(pattern, 0, NULL, &pools) != 0)
		return 0;
	for (size_t i = 0; i < pools.gl_pathc; i++)
		total += MAX(read_number(pools.gl_pathv[i]), 0) * KIB *
			 strtoul(strchr(pools.gl_pathv[i], '-') + 1, NULL, 10);
	globfree(&pools);
	return total;
}

static bool node_has_huge_pages(int node)
{
	char folder[64];

	snprintf(folder, sizeof(folder), "/sys/devices/system/node/node%d", node);
	return free_huge_bytes(folder) >= NODE_BYTES_MIN;
}

/*
 * Drivers take their own memory from the NIC's NUMA node, and ethdev panics unless the node of the
 * EAL's CPU has some. Returns a CPU with which huge pages will do, or -1.
 */
static int cpu_for_huge_pages(const struct eal_options *options)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/bus/pci/devices/%s/numa_node",
		 options->device->pci_address);

	int nic_node = (int)read_number(path);

	if (numa_available() < 0 || numa_max_node() == 0)
		return (int)options->cpu;
	if (nic_node >= 0 && !node_has_huge_pages(nic_node))
		return -1;
	if (node_has_huge_pages(numa_node_of_cpu((int)options->cpu)))
		return (int)options->cpu;
	for (int cpu = 0; cpu < numa_num_configured_cpus(); cpu++)
		if (numa_bitmask_isbitset(numa_all_cpus_ptr, cpu) &&
		    node_has_huge_pages(numa_node_of_cpu(cpu)))
			return cpu;
	return -1;
}

/* Our choices share no files, so nodes on one host never meet. The user's come later and win. */
static void add_memory_arguments(struct buffer *words, const struct eal_options *options)
{
	const char *extra = options->extra_arguments;
	int cpu = cpu_for_huge_pages(options);
	bool enough = cpu >= 0 && free_huge_bytes("/sys/kernel/mm") >= options->heap_bytes;

	buffer_printf(words, " --lcores 0@%d", cpu >= 0 ? cpu : (int)options->cpu);
	if (has_option(extra, huge_file_options))
		buffer_printf(words, " --no-shconf");
	else if (!has_option(extra, small_page_options) &&
		 (enough || has_option(extra, huge_page_options)))
		buffer_printf(words, " --in-memory");
	else
		buffer_printf(words, " --no-shconf --no-huge -m %zu", options->heap_bytes / MIB);
}

static void compose_arguments(struct buffer *words, const struct eal_options *options)
{
	buffer_printf(words, "shrike --no-telemetry");
	if (options->device->kind == DEVICE_HARDWARE)
		buffer_printf(words, " -a %s", options->device->arguments.data);
	else if (!has_option(options->extra_arguments, bus_options))
		buffer_printf(words, " --no-pci");
	add_memory_arguments(words, options);
	buffer_printf(words, " %s", options->extra_arguments);
}

/* Returns how many of the words the EAL did not take, or a negative errno. */
static int initialise(char *words)
{
	struct buffer array = { 0 };
	cpu_set_t affinity;
	int count = 0;

	for (char *word; (word = strtok_r(words, " \t", &words)); count++)
		*(char **)buffer_extend(&array, sizeof(word)) = word;
	*(char **)buffer_extend(&array, sizeof(char *)) = NULL;

	pthread_getaffinity_np(pthread_self(), sizeof(affinity), &affinity);

	int taken = rte_eal_init(count, (char **)array.data);

	pthread_setaffinity_np(pthread_self(), sizeof(affinity), &affinity);
	buffer_free(&array);
	eal.running = taken >= 0;
	return taken < 0 ? -MAX(rte_errno, 1) : count - 1 - taken;
}

int eal_start(const struct eal_options *options, struct buffer *error)
{
	const char *extra = options->extra_arguments;

	if (has_option(extra, cpu_options))
		return REFUSE(error, "dpdk-eal-args '%s' chooses CPUs: set lcores instead", extra);
	if (has_option(extra, exiting_options))
		return REFUSE(error, "dpdk-eal-args '%s' asks for help: remove that", extra);
	/* libxdp's dispatcher pins programs in a file system, where they outlive a killed node. */
	setenv("LIBXDP_SKIP_DISPATCHER", "1", 0);
	compose_arguments(&eal.words, options);
	logger_print(LOGGER_VERBOSE, "Starting DPDK as: %s", eal.words.data);

	int left = initialise(eal.words.data);

	if (left == 0) {
		*eal.complaint = '\0'; /* it did no harm, and must not explain a later failure */
		return 0;
	}
	if (*extra)
		return REFUSE(error,
			      "DPDK did not start with dpdk-eal-args '%s' (%s): correct them from "
			      "DPDK's list of EAL parameters, or remove them",
			      extra,
			      left > 0 ? "a word is not an option" : eal_take_complaint(-left));
	return REFUSE(error, "DPDK did not start on dpdk-device '%s' (%s): %s",
		      options->device->name, eal_take_complaint(abs(left)),
		      device_advice(options->device));
}

void eal_stop(void)
{
	if (eal.running)
		rte_eal_cleanup();
	eal.running = false;
	buffer_free(&eal.words);
}
