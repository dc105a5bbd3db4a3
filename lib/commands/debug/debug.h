/* DEBUG is one command to ACLs and COMMAND, so its actions have a table of their own. */
#pragma once

#include "dispatch/dispatch.h"

struct debug_action {
	const char *name;		    /* in lower case */
	void (*handler)(struct call *call); /* runs in open mode */
	uint32_t least, most;		    /* arguments after the name */
	uint32_t mode;			    /* 0 or CMD_WHOLE_NODE */
	const char *syntax, *summary;
};

/* For any feature's `start`. `rows` ends with a zeroed row, and outlives the node. */
void debug_add_actions(struct node *node, const struct debug_action *rows);

/* The entry that an argument names, expired or not, with no hook run. NULL if there is none. */
const struct entry *debug_peek(struct call *call, uint32_t argument);

extern const struct debug_action digest_actions[], populate_actions[], probe_actions[];
extern const struct command memory_commands[];
