/* Unions, intersections and differences. A plain set is an input whose scores are all 1. */
#include <math.h>
#include <stdlib.h>

#include "commands/room.h"
#include "commands/zset/family.h"
#include "types/set/set.h"
#include "types/zset/finder.h"

enum outcome {
	REPLIED,
	STORED,
	COUNTED,
};

enum aggregate {
	AGGREGATE_SUM,
	AGGREGATE_MIN,
	AGGREGATE_MAX,
	AGGREGATE_COUNT,
};

struct operand {
	const struct entry *entry;
	size_t length;
	double weight;
	uint32_t order;
	struct zset_finder finder;
};

struct job {
	struct call *call;
	enum combination operation;
	enum outcome outcome;
	enum aggregate aggregate;
	bool with_scores;
	int64_t limit, found; /* when COUNTED; a limit of 0 is none */
	struct operand *inputs;
	uint32_t input_count;
	size_t steps;
	struct zset_draft draft;
};

/* Members of one input, taken together so that their cache misses in the others overlap. */
struct batch {
	size_t count;
	struct span names[MEMBERS_BATCH];
	double scores[MEMBERS_BATCH];
	char digits[MEMBERS_BATCH][INTEGER_TEXT_MAX];
};

/* Returns whether to go on. */
typedef bool visit_fn(struct job *job, const struct operand *input, struct batch *batch);

static bool is_plain_set(const struct operand *input)
{
	return input->entry && input->entry->type == TYPE_SET;
}

static void visit_all(struct job *job, const struct operand *input, visit_fn *visit)
{
	bool plain = is_plain_set(input);
	struct members_iterator set = members_iterate(members_of(plain ? input->entry : NULL));
	struct zset_iterator zset;
	struct batch batch;

	zset_iterate_all(&zset, plain ? NULL : input->entry);
	for (size_t left = input->length; left;) {
		batch.count = MIN(left, MEMBERS_BATCH);
		left -= batch.count;
		for (size_t i = 0; i < batch.count; i++) {
			if (zset_next(&zset)) {
				batch.names[i] = zset_mark_name(zset_mark(&zset), batch.digits[i]);
				batch.scores[i] = zset.score;
			} else {
				const char *at = members_step(&set);

				ASSERT(at);
				batch.names[i] = members_name(&set.members, at, batch.digits[i]);
				batch.scores[i] = 1;
			}
			call_keep_alive_at(job->call, job->steps++);
		}
		if (!visit(job, input, &batch))
			return;
	}
}

/* The score of a name that is absent is NaN. */
static void look_up(struct job *job, struct operand *input, const struct batch *batch,
		    double *scores)
{
	call_keep_alive_at(job->call, job->steps++);
	if (!is_plain_set(input)) {
		zset_finder_find(&input->finder, batch->names, batch->count, scores);
		return;
	}

	struct members set = members_of(input->entry);
	const char *found[MEMBERS_BATCH];

	members_find_batch(&set, batch->names, batch->count, 1, found);
	for (size_t i = 0; i < batch->count; i++)
		scores[i] = found[i] ? 1 : NAN;
}

static double nan_to_zero(double value)
{
	return isnan(value) ? 0 : value;
}

static double weigh(const struct job *job, const struct operand *input, double score)
{
	return job->aggregate == AGGREGATE_COUNT ? input->weight : input->weight * score;
}

static double combine(const struct job *job, double total, double score)
{
	if (job->aggregate == AGGREGATE_MIN)
		return score < total ? score : total;
	if (job->aggregate == AGGREGATE_MAX)
		return score > total ? score : total;
	return nan_to_zero(total + score);
}

static bool unite(struct job *job, const struct operand *input, struct batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		double weighed = nan_to_zero(weigh(job, input, batch->scores[i]));
		zset_member_score *total =
			zset_draft_find_or_add(&job->draft, batch->names[i], weighed);

		if (total)
			*total = combine(job, *total, weighed);
	}
	return true;
}

/* Keeps the names that another input has, in an intersection, or lacks, in a difference. */
static void sift(struct job *job, struct operand *other, struct batch *batch)
{
	bool intersects = job->operation == INTERSECTION;
	double scores[MEMBERS_BATCH];
	size_t kept = 0;

	look_up(job, other, batch, scores);
	for (size_t i = 0; i < batch->count; i++) {
		double total = batch->scores[i];

		batch->names[kept] = batch->names[i];
		batch->scores[kept] =
			intersects ? combine(job, total, weigh(job, other, scores[i])) : total;
		kept += !isnan(scores[i]) == intersects;
	}
	batch->count = kept;
}

/* Takes members of the first input through all the others. */
static bool pass_through(struct job *job, const struct operand *input, struct batch *batch)
{
	for (size_t i = 0; job->operation == INTERSECTION && i < batch->count; i++)
		batch->scores[i] = nan_to_zero(weigh(job, input, batch->scores[i]));
	for (uint32_t i = 1; batch->count && i < job->input_count; i++)
		sift(job, &job->inputs[i], batch);
	if (job->outcome == COUNTED) {
		job->found = MIN(job->found + (int64_t)batch->count,
				 job->limit ? job->limit : INT64_MAX);
		return !job->limit || job->found < job->limit;
	}
	for (size_t i = 0; i < batch->count; i++)
		zset_draft_add(&job->draft, batch->names[i], batch->scores[i]);
	return true;
}

static void sift_first_input(struct job *job)
{
	for (uint32_t i = 1; i < job->input_count; i++)
		job->inputs[i].finder.entry = job->inputs[i].entry;
	visit_all(job, job->inputs, pass_through);
	for (uint32_t i = 1; i < job->input_count; i++)
		zset_finder_free(&job->inputs[i].finder);
}

/* Where the others are many and short, one lookup in their union replaces one in each. */
static void take_difference(struct job *job)
{
	size_t others_length = 0;
	struct key others = { 0 };

	for (uint32_t i = 1; i < job->input_count; i++)
		others_length += job->inputs[i].length;
	if (others_length && 4 * others_length < job->inputs[0].length * (job->input_count - 2)) {
		for (uint32_t i = 1; i < job->input_count; i++)
			visit_all(job, &job->inputs[i], unite);
		zset_draft_finish(&job->draft, &others, (struct zset_limits){ 0 });
		job->inputs[1].entry = others.entry;
		job->input_count = 2;
	}
	if (!others_length)
		job->input_count = 1;
	sift_first_input(job);
	if (others.entry)
		key_delete(&others);
}

static int compare_inputs(const void *left, const void *right)
{
	const struct operand *a = left, *b = right;

	if (a->length != b->length)
		return a->length < b->length ? -1 : 1;
	return a->order < b->order ? -1 : 1;
}

static void compute(struct job *job)
{
	if (job->operation == DIFFERENCE) {
		take_difference(job);
		return;
	}
	/* For a union too: sums round as Redis's do only if they are taken in the same order. */
	qsort(job->inputs, job->input_count, sizeof(struct operand), compare_inputs);
	if (job->operation == INTERSECTION)
		sift_first_input(job);
	else
		for (uint32_t i = 0; i < job->input_count; i++)
			visit_all(job, &job->inputs[i], unite);
}

static bool open_inputs(struct job *job, uint32_t first)
{
	for (uint32_t i = 0; i < job->input_count; i++) {
		const struct entry *entry = call_read(job->call, first + i, TYPE_ANY);
		struct operand *input = &job->inputs[i];

		if (entry && entry->type != TYPE_SET && entry->type != TYPE_ZSET) {
			reply_error(job->call, ERROR_WRONG_TYPE);
			return false;
		}
		*input = (struct operand){ .entry = entry, .weight = 1, .order = i };
		input->length = is_plain_set(input) ? members_count(entry) : zset_length(entry);
	}
	return true;
}

static void read_weights(struct job *job, uint32_t first)
{
	for (uint32_t i = 0; i < job->input_count; i++)
		if (!argument_double(job->call, first + i, "ERR weight value is not a float",
				     &job->inputs[i].weight))
			return;
}

static void read_aggregate(struct job *job, uint32_t at)
{
	static const char *const names[] = { "sum", "min", "max", "count" };

	for (job->aggregate = 0; job->aggregate < COUNT_OF(names); job->aggregate++)
		if (argument_is(job->call, at, names[job->aggregate]))
			return;
	reply_error(job->call, ERROR_SYNTAX);
}

static bool read_options(struct job *job, uint32_t at)
{
	bool combines = job->operation != DIFFERENCE && job->outcome != COUNTED;
	struct call *call = job->call;

	for (; at < call->argc && !call_failed(call); at++) {
		uint32_t left = call->argc - at - 1;

		if (combines && left >= job->input_count && argument_is(call, at, "weights")) {
			read_weights(job, at + 1);
			at += job->input_count;
		} else if (combines && left && argument_is(call, at, "aggregate")) {
			read_aggregate(job, ++at);
		} else if (job->outcome == REPLIED && argument_is(call, at, "withscores")) {
			job->with_scores = true;
		} else if (job->outcome == COUNTED && left && argument_is(call, at, "limit")) {
			argument_in_range(call, ++at, 0, INT64_MAX, "ERR LIMIT can't be negative",
					  &job->limit);
		} else {
			reply_error(call, ERROR_SYNTAX);
		}
	}
	return !call_failed(call);
}

static bool has_room(const struct job *job)
{
	struct room_tally room = { job->operation, job->input_count };

	for (uint32_t i = 0; i < job->input_count && job->outcome != COUNTED; i++)
		room_tally_input(&room, job->inputs[i].entry, job->inputs[i].length);
	return room_check_result(job->call, room.bytes);
}

static void conclude(struct job *job)
{
	if (job->outcome == COUNTED) {
		reply_integer(job->call, job->found);
	} else if (job->outcome == STORED) {
		zset_store(job->call, 1, &job->draft, job->call->command->name);
	} else {
		zset_draft_sort(&job->draft);
		zset_reply_draft(job->call, zset_shape_for(job->call, job->with_scores),
				 &job->draft);
		zset_draft_free(&job->draft);
	}
}

static void run(struct call *call, enum combination operation, enum outcome outcome)
{
	struct job job = { call, operation, outcome, .draft = zset_draft_for(call) };
	uint32_t first = outcome == STORED ? 3 : 2;
	int64_t count;

	if (!argument_integer(call, first - 1, &count))
		return;
	if (count < 1) {
		reply_error(call, "ERR at least 1 input key is needed for '%s' command",
			    call->command->name);
		return;
	}
	if (count > call->argc - first) {
		reply_error(call, ERROR_SYNTAX);
		return;
	}
	job.input_count = count;
	job.inputs = mem_alloc(count * sizeof(struct operand));
	if (open_inputs(&job, first) && read_options(&job, first + count) && has_room(&job)) {
		compute(&job);
		conclude(&job);
	}
	mem_free(job.inputs);
}

static void list_union(struct call *call)
{
	run(call, UNION, REPLIED);
}

static void store_union(struct call *call)
{
	run(call, UNION, STORED);
}

static void list_intersection(struct call *call)
{
	run(call, INTERSECTION, REPLIED);
}

static void store_intersection(struct call *call)
{
	run(call, INTERSECTION, STORED);
}

static void list_difference(struct call *call)
{
	run(call, DIFFERENCE, REPLIED);
}

static void store_difference(struct call *call)
{
	run(call, DIFFERENCE, STORED);
}

static void count_intersection(struct call *call)
{
	run(call, INTERSECTION, COUNTED);
}

#define INPUTS "numkeys key [key ...]"
#define COMBINING INPUTS " [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>]"
#define READ_ROW                                                     \
	.arity = -3, .flags = CMD_READ, .categories = ACL_SORTEDSET, \
	.keys = { KEY_COUNTED(1, 1, KEY_RO | KEY_ACCESS) }
#define STORE_ROW                                                                    \
	.arity = -4, .flags = CMD_WRITE | CMD_DENY_OOM, .categories = ACL_SORTEDSET, \
	.keys = { ZSET_DESTINATION_KEY, KEY_COUNTED(2, 1, KEY_RO | KEY_ACCESS) }

const struct command zset_algebra_commands[] = {
	{ "zunion", list_union, READ_ROW, .syntax = COMBINING " [WITHSCORES]",
	  .summary = "Lists the members that any of the sorted sets has, combining their scores." },
	{ "zunionstore", store_union, STORE_ROW, .syntax = "destination " COMBINING,
	  .summary = "Makes a sorted set of what ZUNION would list." },
	{ "zinter", list_intersection, READ_ROW, .syntax = COMBINING " [WITHSCORES]",
	  .summary = "Lists the members that all the sorted sets have, combining their scores." },
	{ "zinterstore", store_intersection, STORE_ROW, .syntax = "destination " COMBINING,
	  .summary = "Makes a sorted set of what ZINTER would list." },
	{ "zintercard", count_intersection, READ_ROW, .syntax = INPUTS " [LIMIT limit]",
	  .summary = "Counts the members that all the sorted sets have." },
	{ "zdiff", list_difference, READ_ROW, .syntax = INPUTS " [WITHSCORES]",
	  .summary = "Lists the members that only the first sorted set has." },
	{ "zdiffstore", store_difference, STORE_ROW, .syntax = "destination " INPUTS,
	  .summary = "Makes a sorted set of what ZDIFF would list." },
	{ 0 },
};
