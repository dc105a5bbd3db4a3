/* `rename-command`: other names, or none, for commands as clients and scripts call them. */
#pragma once

#include "config/config.h"
#include "dispatch/command.h"

/* Its owner is the node's command table. */
extern const struct setting rename_setting_rows[];

const struct command *rename_find(const struct command_table *table, struct span *argv,
				  uint32_t argc, bool is_replay);

/*
 * command_find() for a request. A new name in argv[0] is replaced by the true one, so the log, the
 * AOF and replicas never depend on a renaming. A replay may use either.
 */
static inline const struct command *command_find_requested(const struct command_table *table,
							   struct span *argv, uint32_t argc,
							   bool is_replay)
{
	return UNLIKELY(table->renames.len) ? rename_find(table, argv, argc, is_replay)
					    : command_find(table, argv, argc);
}

/* Whether this is a renamed command's true name, as a client wrote it. */
bool rename_conceals(const struct command_table *table, struct span name);
