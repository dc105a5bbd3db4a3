/*
 * Function libraries. They change only under the whole node, so commands read them freely. Each
 * lcore runs a library's code when it first needs one of its functions.
 */
#pragma once

#include "script/vm.h"

struct function {
	struct library *library;
	STAILQ_ENTRY(function) link;
	unsigned flags; /* enum script_flag */
	int index;	/* in its library's table of callbacks */
	char *name, *lower_name;
	struct buffer description; /* `data` is NULL for none */
};

struct library {
	TAILQ_ENTRY(library) link;
	STAILQ_HEAD(, function) functions;
	struct table by_name; /* its own functions */
	char *name;
	struct blob *source;
	int callbacks[LCORES_MAX]; /* a table in each lcore's registry; 0 until it is loaded there
				    */
};

struct libraries {
	TAILQ_HEAD(, library) list;
	struct table by_name, functions;
	struct counter count, function_count, bytes; /* for any thread */
};

struct library *library_find(const struct node *node, struct span name);
/* In any case. */
const struct function *function_find(const struct node *node, struct span name);

/* Adds a function to a library that is being loaded. NULL if it has one of that name. */
struct function *library_add_function(struct library *library, struct span name);

/* Pushes the function, as this lcore has it, or returns false with the text of an error reply. */
bool function_push(struct worker *worker, const struct function *function, struct buffer *error);

/* Needs the whole node. */
void library_delete(struct node *node, struct library *library);

/* Where redis.register_function() appends callbacks. */
#define REGISTRY_CALLBACKS "callbacks"
