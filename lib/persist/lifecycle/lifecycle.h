/* Loading at the start or on request, and shutting down. All run on the control thread. */
#pragma once

#include "commands/debug/debug.h"
#include "persist/disk/state.h"

/* From the feature's `start`: keeps clients out until the files are loaded. */
int load_prepare(struct node *node, struct buffer *error);
/* Once the lcores run. */
void load_at_start(void *node);

extern const struct debug_action reload_actions[];
extern const struct command shutdown_commands[];

int shutdown_options_parse(void *field, const struct span *words, uint32_t count,
			   struct buffer *error);
void shutdown_options_format(const void *field, struct buffer *out);
