/* A copy of the log for the system's logger. */
#pragma once

/* Before logger_open(). `ident` must last until logger_close(); `facility` is a LOG_* value. */
void logger_copy_to_syslog(const char *ident, int facility);
