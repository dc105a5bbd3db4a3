#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <syslog.h>
#include <unistd.h>

#include <systemd/sd-daemon.h>

#include "base/logger_syslog.h"
#include "daemon.h"
#include "process.h"
#include "sentinel/sentinel.h"

enum supervisor {
	SUPERVISOR_NONE,
	SUPERVISOR_AUTO,
	SUPERVISOR_SYSTEMD
};

static struct process {
	bool daemonize;
	int supervisor;
	int log_level;
	char *log_path, *pid_path;
	bool to_syslog;
	char *syslog_ident;
	int syslog_facility;
	char folder[PATH_MAX];
	char written_pid_path[PATH_MAX]; /* absolute, since `dir` may change */
} process;

static int apply_log_level(UNUSED void *context, UNUSED struct buffer *error)
{
	logger_set_level(process.log_level);
	return 0;
}

/* Takes effect at once, so that a later `include` is relative to it. */
static int enter_folder(void *field, const struct span *words, UNUSED uint32_t count,
			struct buffer *error)
{
	if (strcmp(words[0].data, ".") != 0 && chdir(words[0].data))
		return config_refuse(error, "%s", strerror(errno));
	if (!getcwd(field, PATH_MAX))
		snprintf(field, PATH_MAX, ".");
	return 0;
}

static void format_folder(const void *field, struct buffer *out)
{
	buffer_append(out, span_of(field));
}

static const char *const log_levels[] = {
	"debug", "verbose", "notice", "warning", "nothing", NULL
};
static const char *const supervisors[] = { "no", "auto", "systemd", NULL };
static const char *const facility_names[] = { "local0", "local1", "local2", "local3",
					      "local4", "local5", "local6", "local7",
					      "user",	"daemon", NULL };
static const int facilities[] = { LOG_LOCAL0, LOG_LOCAL1, LOG_LOCAL2, LOG_LOCAL3, LOG_LOCAL4,
				  LOG_LOCAL5, LOG_LOCAL6, LOG_LOCAL7, LOG_USER,	  LOG_DAEMON };

#define SETTINGS_OWNER struct process
static const struct setting settings[] = {
	SETTING_BOOL("daemonize", daemonize, .flags = SETTING_STARTUP_ONLY,
		     .help = "Run in the background; the command returns once the server has "
			     "started, or fails if it did not"),
	SETTING_ENUM("supervised", supervisor, .choices = supervisors,
		     .flags = SETTING_STARTUP_ONLY,
		     .help = "Tell systemd when the server is ready, and stay in the foreground; "
			     "`auto` does so when systemd is listening"),
	SETTING_TEXT("pidfile", pid_path, .flags = SETTING_STARTUP_ONLY,
		     .help = "A file that holds the process id while the server runs"),
	SETTING_TEXT("logfile", log_path, .flags = SETTING_STARTUP_ONLY,
		     .help = "Where the log goes, in place of standard output"),
	SETTING_ENUM("loglevel", log_level, .choices = log_levels, .initial = LOGGER_NOTICE,
		     .apply = apply_log_level, .help = "The least important lines that are logged"),
	SETTING_BOOL("syslog-enabled", to_syslog, .flags = SETTING_STARTUP_ONLY,
		     .help = "Send each line of the log to syslog as well"),
	SETTING_TEXT("syslog-ident", syslog_ident, .initial_text = "redis",
		     .flags = SETTING_STARTUP_ONLY, .help = "The program's name in syslog"),
	SETTING_ENUM("syslog-facility", syslog_facility, .choices = facility_names,
		     .flags = SETTING_STARTUP_ONLY, .help = "The facility of those lines"),
	SETTING_CUSTOM("dir", folder, .initial_text = ".", .parse = enter_folder,
		       .format = format_folder, .flags = SETTING_ONE_WORD | SETTING_PROTECTED,
		       .help = "The working folder, where relative paths start"),
	{ 0 },
};

void process_add_settings(struct config *config)
{
	config_add(config, settings, &process);
}

static bool is_supervised(void)
{
	return process.supervisor == SUPERVISOR_SYSTEMD ||
	       (process.supervisor == SUPERVISOR_AUTO && getenv("NOTIFY_SOCKET"));
}

static void tell_supervisor(const char *state)
{
	int result = is_supervised() ? sd_notify(false, state) : 0;

	if (result < 0)
		logger_print(LOGGER_WARNING, "Cannot notify systemd: %s", strerror(-result));
}

/* Takes all the open files that it may, so that `maxclients` can grow later. */
static rlim_t raise_file_limit(rlim_t wanted)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	if (wanted > limit.rlim_max &&
	    !setrlimit(RLIMIT_NOFILE, &(struct rlimit){ wanted, wanted }))
		return wanted;
	setrlimit(RLIMIT_NOFILE, &limit);
	getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur;
}

static bool has_dpdk_port(const struct config *config)
{
	struct buffer device = { 0 };

	config_get(config, SPAN("dpdk-device"), &device);

	bool present = device.len > 0;

	buffer_free(&device);
	return present;
}

static int fit_clients_to_file_limit(struct node *node, struct buffer *error)
{
	int64_t wanted = node->settings.max_clients + FILES_RESERVED;
	int64_t allowed = (int64_t)MIN(raise_file_limit(wanted), (rlim_t)wanted);

	if (allowed <= FILES_RESERVED)
		return config_refuse(
			error, "only %" PRId64 " files may be open: run `ulimit -n %" PRId64 "`",
			allowed, wanted);
	/* A client on a DPDK port takes no file. */
	if (allowed == wanted || has_dpdk_port(node->config))
		return 0;
	node->settings.max_clients = allowed - FILES_RESERVED;
	logger_print(LOGGER_WARNING,
		     "maxclients is lowered to %" PRId64 " to fit the limit on open files; "
		     "`ulimit -n %" PRId64 "` avoids that",
		     node->settings.max_clients, wanted);
	return 0;
}

int process_prepare(struct node *node, struct buffer *error)
{
	int status = process.daemonize && !is_supervised() ? daemon_detach() : 0;

	if (status)
		return config_refuse(error, "cannot daemonize: %s", strerror(-status));
	mem_setup();
	if (sentinel_is_alone(node))
		logger_set_role('X');
	logger_set_level(process.log_level);
	if (process.to_syslog)
		logger_copy_to_syslog(process.syslog_ident, facilities[process.syslog_facility]);
	status = logger_open(process.log_path);
	if (status)
		return config_refuse(error, "cannot open the logfile %s: %s", process.log_path,
				     strerror(-status));
	return fit_clients_to_file_limit(node, error);
}

static bool write_pid_file(void)
{
	FILE *file = fopen(process.pid_path, "we");

	if (!file)
		return false;
	fprintf(file, "%d\n", getpid());
	return fclose(file) == 0 && realpath(process.pid_path, process.written_pid_path);
}

void process_begin(void)
{
	tell_supervisor("STATUS=Loading the data");
	if (*process.pid_path && !write_pid_file())
		logger_print(LOGGER_WARNING, "Cannot write the pidfile %s: %s", process.pid_path,
			     strerror(errno));
}

void process_announce(void)
{
	tell_supervisor("STATUS=Ready to accept connections\nREADY=1");
	daemon_ready();
}

void process_announce_stop(void)
{
	tell_supervisor("STATUS=Stopping\nSTOPPING=1");
}

void process_retire(void)
{
	if (*process.written_pid_path)
		unlink(process.written_pid_path);
}
