/* The subcommands of CLUSTER that read or change the topology. */
#pragma once

#include <inttypes.h>

#include "cluster/state.h"
#include "commands/connection/connection.h"
#include "commands/debug/debug.h"

#define VARIES .tips = "nondeterministic_output"
#define ASKS .flags = CMD_ANY_STATE
#define INSPECTS .flags = CMD_ADMIN | CMD_ANY_STATE, VARIES
#define CHANGES .flags = CMD_ADMIN | CMD_STALE | CMD_NO_ASYNC_LOADING | CMD_FREEZE

/* Defines the handler `name`, which runs `name_locked` through cluster_change(). */
#define CHANGE_HANDLER(name)                                                     \
	static void name##_locked(struct call *call, struct topology *topology); \
	static void name(struct call *call)                                      \
	{                                                                        \
		if (cluster_change(call, name##_locked))                         \
			cluster_reply_once_saved(call, "OK");                    \
	}                                                                        \
	static void name##_locked(struct call *call, struct topology *topology)

extern const struct command cluster_membership_commands[], cluster_slot_commands[];
extern const struct command cluster_report_commands[], cluster_map_commands[];
extern const struct debug_action cluster_debug_actions[];

/* shared.c */

/* Replies with an error if it is not. */
bool cluster_is_enabled(struct call *call);
/*
 * With the others frozen: runs `change` with the topology locked and, unless that has replied with
 * an error, publishes the outcome and returns true.
 */
bool cluster_change(struct call *call,
		    void (*change)(struct call *call, struct topology *topology));
/* In place of a reply. Only the client waits, except in a transaction. */
void cluster_reply_once_saved(struct call *call, const char *status_format, ...) PRINTF_LIKE(2);
/* The node that an argument names; otherwise NULL, with the reply "Unknown node". */
struct cluster_peer *cluster_argument_peer(struct call *call, const struct topology *topology,
					   uint32_t argument);
/* Whether the keys of all slots, or of one, are gone. The caller has the whole node. */
bool cluster_node_is_empty(const struct node *node);
bool cluster_slot_is_empty(const struct node *node, unsigned slot);
/*
 * Runs `reply` with the present view, or that which this client is to be shown. It may instead
 * reply with an error, or have the call run again.
 */
void cluster_show(struct call *call,
		  void (*reply)(struct call *call, const struct cluster_view *view));
/* Whether this client is to be told TLS ports. */
bool cluster_client_uses_tls(const struct call *call);

/* report.c */

/* The lines of CLUSTER INFO. */
void cluster_describe(struct node *node, const struct cluster_view *view, struct buffer *text);
