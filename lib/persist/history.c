#include "persist/journal.h"

void history_keep(struct node *node, bool kept)
{
	struct journal *journal = journal_of(node);
	struct history *history = &journal->history;
	struct log_point end = log_end(journal->log);

	if (kept && !history->kept)
		journal_open(node);
	else if (!kept && history->kept)
		journal_close(node);
	*history = (struct history){ .former_end = -1, .kept = kept };
	journal->discarded = false;
	journal->changed_locally = false;
	random_hex(history->id, HISTORY_ID_DIGITS);
	memset(history->former_id, '0', HISTORY_ID_DIGITS);
	log_restart(journal->log, end.offset, end.db);
}

void history_discard(struct node *node)
{
	struct journal *journal = journal_of(node);

	history_keep(node, false);
	log_restart(journal->log, 0, -1);
	journal->discarded = true;
}

void history_branch(struct node *node, const char *id)
{
	struct journal *journal = journal_of(node);
	struct history *history = &journal->history;

	memcpy(history->former_id, history->id, HISTORY_ID_DIGITS);
	history->former_end = (int64_t)log_end(journal->log).offset;
	if (id) {
		memcpy(history->id, id, HISTORY_ID_DIGITS);
	} else {
		random_hex(history->id, HISTORY_ID_DIGITS);
		/* A replica that has been a primary itself may have another one selected. */
		log_forget_database(journal->log);
	}
}

void history_resume(struct node *node, const struct history_mark *mark)
{
	struct journal *journal = journal_of(node);
	bool known = mark->id[0] && mark->has_offset && mark->db < node->settings.databases;

	history_keep(node, known);
	if (!known)
		return;
	memcpy(journal->history.id, mark->id, HISTORY_ID_DIGITS);
	log_restart(journal->log, mark->offset, mark->db);
	/* The primary that saved the image may have gone on beyond it. */
	if (!node->is_replica)
		history_branch(node, NULL);
}
