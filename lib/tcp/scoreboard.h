/*
 * What became of the bytes that are sent and not yet acknowledged: runs in sequence order, without
 * gaps, each with its state and its time of sending. Loss is inferred from those times (RFC 8985).
 */
#pragma once

#include "tcp/header.h"

enum run_state {
	RUN_IN_FLIGHT,
	RUN_SACKED,
	RUN_LOST, /* and not yet sent again */
};

struct run {
	uint32_t start, end;
	uint32_t sent_us;
	uint8_t state; /* enum run_state */
	bool resent;
};

struct scoreboard {
	struct run *runs; /* the oldest, somewhere in `storage` */
	uint32_t count;
	uint32_t sacked_bytes, lost_bytes;
	bool troubled;	/* something was SACKed or lost since the board was last empty */
	bool delivered; /* something was delivered since then, so `newest` and `highest` are set */
	struct run *storage;
	struct run own[2]; /* the storage of a connection that has little in flight */
	uint32_t capacity;
	uint32_t highest;  /* the end of what is known to be delivered: RACK.fack */
	struct run newest; /* the last sent of the delivered runs: RACK.segment */
	uint32_t newest_rtt_us;
};

/* What one acknowledgment reveals. The caller sets the first two fields and zeroes the rest. */
struct delivery {
	uint32_t now_us, min_rtt_us;
	bool advanced;	/* `newest` changed */
	bool reordered; /* a first transmission arrived after a later one */
};

void scoreboard_init(struct scoreboard *board);
/* Empties the board and gives back its memory. It can still be used. */
void scoreboard_free(struct scoreboard *board);

static inline void scoreboard_clear(struct scoreboard *board)
{
	board->runs = board->storage;
	board->count = board->sacked_bytes = board->lost_bytes = 0;
	board->troubled = board->delivered = false;
}

void scoreboard_append(struct scoreboard *board, struct run run);

/* Records a first transmission. */
static inline void scoreboard_sent(struct scoreboard *board, struct seq_range range,
				   uint32_t now_us)
{
	struct run run = { .start = range.start, .end = range.end, .sent_us = now_us };

	if (LIKELY(!board->count))
		board->runs[board->count++] = run;
	else
		scoreboard_append(board, run);
}

/* Every range below lies within the board. */
void scoreboard_resent(struct scoreboard *board, struct seq_range range, uint32_t now_us);
void scoreboard_acknowledge(struct scoreboard *board, uint32_t ack, struct delivery *delivery);
/* Returns false, and ignores the block, when the board is in too many pieces already. */
bool scoreboard_sack(struct scoreboard *board, struct seq_range range, struct delivery *delivery);
/* Marks the runs in that state, within the range, as lost. */
void scoreboard_lose(struct scoreboard *board, struct seq_range range, enum run_state state);

/*
 * Marks as lost what was sent before `newest` and is more than `reorder_us` overdue. Returns how
 * long until the rest of what was sent before it is too, or 0 when there is none.
 */
uint32_t scoreboard_detect_loss(struct scoreboard *board, uint32_t now_us, uint32_t reorder_us);

/* Some bytes must be lost. */
struct seq_range scoreboard_first_lost(const struct scoreboard *board);
/* NULL when nothing is in flight. */
const struct run *scoreboard_last_in_flight(const struct scoreboard *board);
