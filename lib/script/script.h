/* Lua scripts and functions. */
#pragma once

#include "dispatch/dispatch.h"

extern const struct feature script_feature;

/* Visits the source of every library. From any command, or while no worker runs. */
void script_each_library(const struct node *node, void (*visit)(void *context, struct span source),
			 void *context);

/*
 * FUNCTION LOAD. The caller has the whole node. Returns the library's name, which lasts as long as
 * the library; or NULL, with the text of an error reply in `error` and nothing changed.
 */
const char *script_load_library(struct worker *worker, struct span source, bool replace,
				struct buffer *error);

/* FUNCTION FLUSH. The caller has the whole node. */
void script_flush_libraries(struct node *node);

enum script_target {
	SCRIPT_TO_AOF = 1 << 0,
	SCRIPT_TO_REPLICAS = 1 << 1
};

/* Where the effects of a call should go: everywhere, unless its script used redis.set_repl(). */
unsigned script_effect_targets(const struct call *call);
