#include "commands/commands.h"
#include "commands/connection/connection.h"

const struct feature connection_feature = {
	.group = "connection",
	.commands = COMMAND_TABLES(handshake_commands, client_commands, client_list_commands,
				   pause_commands),
	.state_size = sizeof(struct pause),
	.worker_state_size = sizeof(struct pause_queue),
	.stop = pause_stop,
	.upkeep = pause_upkeep,
	.reset = pause_forget,
	.admit = pause_admit,
};
