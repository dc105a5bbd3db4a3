/*
 * The name of the history that the log holds. Nodes with the same id and offset have the same data.
 * Those functions that change it need the other lcores frozen.
 */
#pragma once

#include "dispatch/dispatch.h"

#define HISTORY_ID_DIGITS 40

struct image_save;

struct history {
	char id[HISTORY_ID_DIGITS + 1];
	/* The history that this one branched from, and how much of it they share; -1 for none. */
	char former_id[HISTORY_ID_DIGITS + 1];
	int64_t former_end;
	bool kept; /* every change is being logged; otherwise the id stands for nothing */
};

/* A place in a history, as an RDB's auxiliary fields give it. Starts zeroed. */
struct history_mark {
	char id[HISTORY_ID_DIGITS + 1];
	bool has_offset;
	uint64_t offset;
	int db;
};

/* In an image's `begin`: adds the fields that say where the cut is, if the history is kept. */
void history_save_aux(struct image_save *save, struct call *call);
/* Takes in one of an image's fields, and ignores those that are about something else. */
void history_read_aux(struct history_mark *mark, struct span name, struct span value);
/* The data is now that of an image with this mark, expired keys included: go on from there. */
void history_resume(struct node *node, const struct history_mark *mark);

/* Starts or stops logging for replicas. Either begins a history that nobody else has. */
void history_keep(struct node *node, bool kept);
/*
 * The data has been dropped to make room for a copy. Until another history begins, the node claims
 * no offset, and its files stay as they are.
 */
void history_discard(struct node *node);
/* Goes on under another id, or a new one if it is NULL. The old one stays good up to here. */
void history_branch(struct node *node, const char *id);
