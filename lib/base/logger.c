#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "base/base.h"
#include "base/logger_syslog.h"

#define MESSAGE_BYTES_MAX 1024
#define QUEUED_LINES_MAX 10000

struct line {
	uint64_t unix_ns;
	enum logger_level level;
	char message[MESSAGE_BYTES_MAX];
};

static struct {
	struct background *writer;
	char *path;
	bool to_syslog;
	_Atomic enum logger_level level;
	_Atomic char role;
	_Atomic uint64_t dropped;
} logger = { .level = LOGGER_NOTICE, .role = 'M' };

static int open_file(const char *path)
{
	return open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
}

static const int syslog_priorities[] = { LOG_DEBUG, LOG_INFO, LOG_NOTICE, LOG_WARNING,
					 LOG_WARNING };

/* Allocates nothing, so that it can report that memory has run out. */
static void write_line(const struct line *line)
{
	char text[MESSAGE_BYTES_MAX * 4 + 1], date[32];
	time_t seconds = (time_t)(line->unix_ns / NS_PER_S);
	size_t len = 0;

	strftime(date, sizeof(date), "%d %b %Y %H:%M:%S", localtime_r(&seconds, &(struct tm){ 0 }));
	for (const uint8_t *c = (const uint8_t *)line->message; *c; c++)
		len += sprintf(text + len, *c < ' ' || *c == 0x7f ? "\\x%02x" : "%c", *c);
	if (logger.to_syslog)
		syslog(syslog_priorities[line->level], "%.*s", (int)len, text);

	/* Opening for each line lets logrotate move the file with no signal. */
	bool to_file = logger.path && *logger.path;
	int fd = to_file ? open_file(logger.path) : logger.path ? STDOUT_FILENO : STDERR_FILENO;

	if (fd < 0)
		return;
	dprintf(fd, "%d:%c %s.%03d %c %.*s\n", getpid(), logger.role, date,
		(int)(line->unix_ns / NS_PER_MS % MS_PER_S), ".-*##"[line->level], (int)len, text);
	if (to_file)
		close(fd);
}

static void write_queued(void *argument)
{
	struct line *line = argument;
	unsigned long dropped = atomic_exchange(&logger.dropped, 0);

	write_line(line);
	if (dropped) {
		line->level = LOGGER_WARNING;
		snprintf(line->message, sizeof(line->message),
			 "The log fell behind and dropped %lu lines", dropped);
		write_line(line);
	}
	mem_free(line);
}

int logger_open(const char *path)
{
	if (*path) {
		int fd = open_file(path);

		if (fd < 0)
			return -errno;
		close(fd);
	}
	logger.path = mem_strdup(span_of(path));
	logger.writer = background_start("shrike-log");
	return 0;
}

void logger_copy_to_syslog(const char *ident, int facility)
{
	openlog(ident, LOG_PID | LOG_NDELAY, facility);
	logger.to_syslog = true;
}

void logger_close(void)
{
	if (logger.writer)
		background_stop(logger.writer);
	mem_free(logger.path);
	logger.writer = NULL;
	logger.path = NULL;
	logger.to_syslog = false;
}

void logger_set_level(enum logger_level level)
{
	logger.level = level;
}

void logger_set_role(char role)
{
	logger.role = role;
}

static void compose(struct line *line, enum logger_level level, const char *format,
		    va_list arguments)
{
	line->unix_ns = clock_unix_ns();
	line->level = level;
	vsnprintf(line->message, sizeof(line->message), format, arguments);
}

void logger_print(enum logger_level level, const char *format, ...)
{
	if (level < logger.level)
		return;
	if (logger.writer && background_pending(logger.writer) >= QUEUED_LINES_MAX) {
		logger.dropped++;
		return;
	}

	struct line *line = mem_alloc(sizeof(*line));
	va_list arguments;

	va_start(arguments, format);
	compose(line, level, format, arguments);
	va_end(arguments);
	background_run(logger.writer, write_queued, line);
}

void panic(const char *format, ...)
{
	struct line line;
	va_list arguments;

	va_start(arguments, format);
	compose(&line, LOGGER_WARNING, format, arguments);
	va_end(arguments);
	write_line(&line);
	abort();
}
