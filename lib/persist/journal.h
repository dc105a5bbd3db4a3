/* Feeds the log from the change hook: a command, transaction or script is never split. */
#pragma once

#include "dispatch/dispatch.h"
#include "log/log.h"
#include "persist/history.h"

struct journal {
	struct log *log;
	unsigned users;
	struct history history; /* on a replica it is the primary's, and own changes are local */
	_Atomic bool discarded; /* from history_discard() until another history begins */
	_Atomic bool changed_locally; /* a replica has data that its history does not lead to */
	_Atomic size_t backlog_bytes; /* of a kept history, beyond what readers need */
	_Atomic size_t held_bytes, excess_bytes;
	uint16_t *opcodes; /* by command id, for the name in upper case */
};

extern const struct feature journal_feature;

static inline struct journal *journal_of(const struct node *node)
{
	return node->state[FEATURE_JOURNAL];
}

/*
 * Changes are logged, and cost anything, only between these. The first user opens it with the whole
 * node or before the lcores run, and so does the last one close it.
 */
void journal_open(struct node *node);
void journal_close(struct node *node);

/* Appends what the lcore's running command has done so far, as must precede a snapshot's cut. */
void journal_commit(struct call *call);

/* Appends a command that changes no data, such as PING, from any lcore. Returns the end. */
struct log_point journal_announce(struct worker *worker, const struct span *argv, uint32_t argc);

/* The opcode that stands for exactly this name of the command, which may be NULL. */
unsigned journal_opcode(const struct node *node, const struct command *command, struct span name);

/* Appends records that a primary has sent. Their readers are woken at the end of the burst. */
struct log_point journal_relay(struct worker *worker, const struct log_entry *entry);
