/* The server as a Unix process: its folder, log, pid file, limits and supervisor. */
#pragma once

#include "dispatch/dispatch.h"

void process_add_settings(struct config *config);

/* Once the settings are read, and before any thread starts: it may fork. */
int process_prepare(struct node *node, struct buffer *error);
void process_write_pid(void);
/* The listeners are open, and the data is loaded. */
void process_announce(void);
/* Undoes process_write_pid(). */
void process_retire(void);
