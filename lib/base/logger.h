/* The server log, in Redis's line format. There is one for the process. */
#pragma once

#include "base/common.h"

enum logger_level {
	LOGGER_DEBUG,
	LOGGER_VERBOSE,
	LOGGER_NOTICE,
	LOGGER_WARNING,
	LOGGER_NOTHING,
};

/*
 * From here on a control thread writes the lines, to `path` or, if it is empty, to standard
 * output. Before this, and after logger_close(), the caller writes them to standard error.
 */
int logger_open(const char *path);
void logger_close(void);

void logger_set_level(enum logger_level level);
/* The letter after the process id in each line: M for a node, X for a sentinel agent alone. */
void logger_set_role(char role);

/* From any thread. Control characters are escaped, so a user's text cannot start a new line. */
void logger_print(enum logger_level level, const char *format, ...) PRINTF_LIKE(2);
