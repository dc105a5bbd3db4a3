/* Wires the features, the drivers and the lcores into a server. */
#pragma once

#include "dispatch/dispatch.h"

struct engine;

/* Registers every feature and setting. Starts no thread, so the process may still fork. */
struct engine *engine_create(void);

/* Its `config` takes the program's own settings, then the file and the flags. */
struct node *engine_node(struct engine *engine);

/* Before the start, on a node with no DPDK port: the lcores poll it too. It stays the caller's. */
void engine_add_network(struct engine *engine, struct network *network);

/*
 * After mem_setup() and with signals blocked: opens the devices and listeners, and starts the
 * lcores. On failure, `error` has one line that names the fix.
 */
int engine_start(struct engine *engine, struct buffer *error);

/* In place of engine_start(): reports on the settings and the host, and counts the failures. */
int engine_check(struct engine *engine, struct buffer *report);

/* Returns after node_stop(), with the lcores stopped. */
void engine_join(struct engine *engine);
/* The same, with the features stopped and the connections and devices closed too. */
void engine_wait(struct engine *engine);

/* Frees the keys too, which a process that is about to exit need not wait for. */
void engine_destroy(struct engine *engine);
