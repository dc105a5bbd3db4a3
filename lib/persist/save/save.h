/* The RDB file: writing it, and when to. */
#pragma once

#include "persist/disk/state.h"

extern const struct command save_commands[];

struct save_order {
	bool in_background; /* INFO shows it, FLUSHALL cancels it, and its failure stops writes */
	/* Optional, on any thread. -EBUSY if the data was being loaded. */
	void (*done)(void *context, int result);
	void *context;
};

/* From any thread. */
void save_request(struct node *node, struct save_order order);
/* On the control thread: saves, and returns the result. */
int save_and_wait(struct node *node);
/* The data is as the files have it, so that no rule is due. From any thread. */
void save_mark_clean(struct node *node);
uint64_t save_unsaved_changes(const struct node *node);

int save_rules_parse(void *field, const struct span *words, uint32_t count, struct buffer *error);
void save_rules_format(const void *field, struct buffer *out);
/* On an lcore: starts a background save if a rule is due. */
void save_apply_rules(struct node *node);

/* The hooks by which FLUSHALL empties the file too. */
void save_on_replacing(struct call *call, unsigned db, int other);
void save_after_flush(struct call *call);

void save_info(struct node *node, struct buffer *text);
