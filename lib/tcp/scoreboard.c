#include "tcp/scoreboard.h"

/* Bounds the work that one acknowledgment can cause, however finely a peer cuts its SACKs. */
#define RUNS_MAX 2048

void scoreboard_init(struct scoreboard *board)
{
	board->storage = board->own;
	board->capacity = COUNT_OF(board->own);
	scoreboard_clear(board);
}

static void free_storage(struct scoreboard *board)
{
	if (board->storage != board->own)
		mem_free(board->storage);
}

void scoreboard_free(struct scoreboard *board)
{
	free_storage(board);
	scoreboard_init(board);
}

/* Makes room for one more run at the back. */
static void reserve(struct scoreboard *board)
{
	if (board->runs + board->count < board->storage + board->capacity)
		return;

	bool grow = board->count > board->capacity / 2;
	struct run *storage =
		grow ? mem_alloc(2 * sizeof(*storage) * board->capacity) : board->storage;

	memmove(storage, board->runs, board->count * sizeof(*storage));
	if (grow) {
		free_storage(board);
		board->capacity *= 2;
	}
	board->runs = board->storage = storage;
}

static bool alike(const struct run *a, const struct run *b)
{
	return a->state == b->state &&
	       (a->state == RUN_SACKED || (a->sent_us == b->sent_us && a->resent == b->resent));
}

void scoreboard_append(struct scoreboard *board, struct run run)
{
	struct run *last = &board->runs[board->count - 1];
	bool crowded = board->count >= RUNS_MAX && last->state == RUN_IN_FLIGHT;

	if (crowded || alike(last, &run)) {
		last->end = run.end;
		last->sent_us = run.sent_us;
		return;
	}
	reserve(board);
	board->runs[board->count++] = run;
}

/* Returns the index of the run that starts at `seq`, cutting one in two if need be. */
static uint32_t split(struct scoreboard *board, uint32_t seq)
{
	uint32_t low = 0, high = board->count;

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (seq_after(board->runs[middle].end, seq))
			high = middle;
		else
			low = middle + 1;
	}
	if (low == board->count || board->runs[low].start == seq)
		return low;
	reserve(board);

	struct run *run = &board->runs[low];

	memmove(run + 1, run, (board->count++ - low) * sizeof(*run));
	run[0].end = run[1].start = seq;
	return low + 1;
}

/* Joins alike runs among those from `first` up to `end` and their two neighbours. */
static void coalesce(struct scoreboard *board, uint32_t first, uint32_t end)
{
	struct run *runs = board->runs;
	uint32_t kept = first ? first - 1 : 0;

	end = MIN(end + 1, board->count);
	for (uint32_t i = kept + 1; i < end; i++) {
		if (alike(&runs[kept], &runs[i]))
			runs[kept].end = runs[i].end;
		else
			runs[++kept] = runs[i];
	}
	if (++kept >= end)
		return;
	memmove(runs + kept, runs + end, (board->count - end) * sizeof(*runs));
	board->count -= end - kept;
}

/* Adds `bytes`, which may be negative, to the total for that state. */
static void account(struct scoreboard *board, enum run_state state, uint32_t bytes)
{
	if (state == RUN_SACKED)
		board->sacked_bytes += bytes;
	else if (state == RUN_LOST)
		board->lost_bytes += bytes;
}

static void set_state(struct scoreboard *board, struct run *run, enum run_state state)
{
	account(board, run->state, run->start - run->end);
	account(board, state, run->end - run->start);
	run->state = state;
	board->troubled = true;
}

static bool sent_before(const struct run *a, const struct run *b)
{
	return a->sent_us == b->sent_us ? seq_before(a->end, b->end)
					: seq_before(a->sent_us, b->sent_us);
}

/* RFC 8985 section 6.2, steps 2 and 3. */
static void note_delivered(struct scoreboard *board, const struct run *run,
			   struct delivery *delivery)
{
	uint32_t rtt_us = delivery->now_us - run->sent_us;

	/* So quick an answer is to an earlier copy, whose time is no longer known. */
	if (run->state == RUN_SACKED || (run->resent && rtt_us < delivery->min_rtt_us))
		return;
	if (!board->delivered || seq_after(run->end, board->highest))
		board->highest = run->end;
	else if (!run->resent)
		delivery->reordered = true;
	if (!board->delivered || sent_before(&board->newest, run)) {
		board->newest = *run;
		board->newest_rtt_us = rtt_us;
		delivery->advanced = true;
	}
	board->delivered = true;
}

void scoreboard_acknowledge(struct scoreboard *board, uint32_t ack, struct delivery *delivery)
{
	while (board->count && seq_before(board->runs->start, ack)) {
		struct run part = *board->runs;

		part.end = seq_min(part.end, ack);
		note_delivered(board, &part, delivery);
		account(board, part.state, part.start - part.end);
		board->runs->start = part.end;
		if (part.end == board->runs->end) {
			board->runs++;
			board->count--;
		}
	}
	if (!board->count)
		scoreboard_clear(board);
}

bool scoreboard_sack(struct scoreboard *board, struct seq_range range, struct delivery *delivery)
{
	if (board->count > RUNS_MAX + RUNS_MAX / 2)
		return false;

	uint32_t first = split(board, range.start), end = split(board, range.end);

	for (uint32_t i = first; i < end; i++) {
		note_delivered(board, &board->runs[i], delivery);
		set_state(board, &board->runs[i], RUN_SACKED);
	}
	coalesce(board, first, end);
	return true;
}

void scoreboard_lose(struct scoreboard *board, struct seq_range range, enum run_state state)
{
	uint32_t first = split(board, range.start), end = split(board, range.end);

	for (uint32_t i = first; i < end; i++)
		if (board->runs[i].state == state)
			set_state(board, &board->runs[i], RUN_LOST);
	coalesce(board, first, end);
}

void scoreboard_resent(struct scoreboard *board, struct seq_range range, uint32_t now_us)
{
	uint32_t first = split(board, range.start), end = split(board, range.end);

	for (uint32_t i = first; i < end; i++) {
		set_state(board, &board->runs[i], RUN_IN_FLIGHT);
		board->runs[i].sent_us = now_us;
		board->runs[i].resent = true;
	}
	coalesce(board, first, end);
}

uint32_t scoreboard_detect_loss(struct scoreboard *board, uint32_t now_us, uint32_t reorder_us)
{
	int32_t wait_us = 0;

	for (uint32_t i = 0; board->delivered && i < board->count; i++) {
		struct run *run = &board->runs[i];

		if (run->state != RUN_IN_FLIGHT)
			continue;
		if (!sent_before(run, &board->newest)) {
			/* Everything above a first transmission left later still. */
			if (!run->resent)
				break;
			continue;
		}

		int32_t left_us = run->sent_us + board->newest_rtt_us + reorder_us - now_us;

		if (left_us <= 0)
			set_state(board, run, RUN_LOST);
		wait_us = MAX(wait_us, left_us);
	}
	return wait_us;
}

struct seq_range scoreboard_first_lost(const struct scoreboard *board)
{
	const struct run *run = board->runs, *end = run + board->count;

	while (run->state != RUN_LOST)
		run++;

	struct seq_range range = { run->start, run->end };

	while (++run < end && run->state == RUN_LOST)
		range.end = run->end;
	return range;
}

const struct run *scoreboard_last_in_flight(const struct scoreboard *board)
{
	for (uint32_t i = board->count; i--;)
		if (board->runs[i].state == RUN_IN_FLIGHT)
			return &board->runs[i];
	return NULL;
}
