/* Telling whole commands, a cut-off tail and damage apart, in the text of an append-only file. */
#pragma once

#include "dispatch/command.h"

struct scanned {
	struct span name; /* empty for an annotation, such as a timestamp */
	const struct command *command;
	const char *fault;
};

/* Returns the length of the first item; 0 if more bytes could complete it; or -EPROTO. */
ssize_t scan_item(const struct command_table *commands, struct span text, struct scanned *item);

/*
 * For the last item of a file, which is incomplete: whether whole commands follow its start and end
 * with the file. If so a length in it is wrong, and cutting it off would lose them.
 */
bool scan_hides_commands(const struct command_table *commands, struct span tail);
