/* Commands about connections: the client's own, and the node's list of them. */
#pragma once

#include "dispatch/dispatch.h"

#define CMD_ANY_STATE (CMD_LOADING | CMD_STALE)
#define CMD_CLIENT (CMD_NO_SCRIPT | CMD_ANY_STATE)
#define TIPS_ALL_NODES "request_policy:all_nodes response_policy:all_succeeded"

extern const struct command handshake_commands[];
extern const struct command client_commands[];
extern const struct command client_list_commands[];
extern const struct command pause_commands[];

/* Replies with an error and returns false if a connection may not have this name. */
bool client_check_name(struct call *call, struct span name);
void client_set_name(struct session *session, struct span name);

/* Appends one of its two addresses, as CLIENT LIST shows it. */
void client_append_address(const struct session *session, const struct address *address,
			   struct buffer *out);
/* Appends the session's line of CLIENT LIST, without the line break. On its own lcore. */
void client_describe(const struct session *session, struct buffer *out);

/* What the session holds: itself, its input, its queued commands and its unsent replies. */
size_t client_memory(const struct session *session);

/* The feature's state. The times are monotonic, and change only while the lcores are frozen. */
struct pause {
	uint64_t all_until_ns, writes_until_ns;
	bool holds_writes; /* with no end, until pause_hold_writes() lets go */
	bool in_force;	   /* the admit hook is on, and keys are kept */
	_Atomic size_t waiting;
};

struct pause_queue {
	struct buffer session_ids; /* of uint64_t, in order of arrival */
};

enum verdict pause_admit(struct call *call);
uint64_t pause_upkeep(struct worker *worker);
void pause_forget(struct session *session, bool closing);
void pause_stop(struct node *node);

/* For a failover, with the others frozen. CLIENT UNPAUSE does not end it. */
void pause_hold_writes(struct node *node, bool on);

/* Clients that CLIENT PAUSE is holding; INFO counts them as blocked. From any thread. */
size_t pause_waiting_count(const struct node *node);
