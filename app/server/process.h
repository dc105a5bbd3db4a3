/* The server as a Unix process: its folder, log, pid file, limits and supervisor. */
#pragma once

#include "dispatch/dispatch.h"

void process_add_settings(struct config *config);

/* Once the settings are read, and before any thread starts: it may fork. */
int process_prepare(struct node *node, struct buffer *error);
/* The listeners are open: writes the pid file. */
void process_begin(void);
/* The data is loaded too. */
void process_announce(void);
/* The shutdown can no longer be called off. */
void process_announce_stop(void);
/* Undoes process_begin(). */
void process_retire(void);
