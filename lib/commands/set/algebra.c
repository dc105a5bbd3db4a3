/* Intersections, unions and differences. Most pass one set's members through the others. */
#include <stdlib.h>

#include "commands/key/key.h"
#include "commands/room.h"
#include "commands/set/family.h"

#define SOURCES_ON_STACK 8
/* With more sets than this, merging them is faster than looking for each member in all. */
#define SEARCHED_SETS_MAX 4
/* A search for one integer takes as long as passing about this many. */
#define ZIPPED_PER_SEARCH 6
#define ZIP_BATCH 64

enum output {
	OUTPUT_REPLY,
	OUTPUT_STORE,
	OUTPUT_COUNT,
};

struct operation {
	struct call *call;
	enum output output;
	struct members *sets;
	size_t set_count;
	size_t found, limit;
	/* For OUTPUT_STORE, the result is in one of these. The integers ascend. */
	struct texts kept;
	struct buffer kept_integers;
};

typedef void operator_fn(struct operation *operation);

static void emit(struct operation *operation, const struct span *names, size_t count)
{
	operation->found += count;
	for (size_t i = 0; operation->output == OUTPUT_REPLY && i < count; i++)
		reply_bulk(operation->call, names[i]);
	for (size_t i = 0; operation->output == OUTPUT_STORE && i < count; i++)
		texts_add(&operation->kept, names[i]);
}

/* Keeps the names that are in the set, or those that are not. Returns how many. */
static size_t sift(struct span *names, size_t count, const struct members *set, bool present)
{
	const char *found[MEMBERS_BATCH];
	size_t kept = 0;

	members_find_batch(set, names, count, 1, found);
	for (size_t i = 0; i < count; i++) {
		names[kept] = names[i];
		kept += (found[i] != NULL) == present;
	}
	return kept;
}

/* Emits the members of `source` that are in all of `others`, or in none. */
static void pass_through(struct operation *operation, struct members source,
			 const struct members *others, size_t other_count, bool present)
{
	struct members_iterator iterator = members_iterate(source);
	size_t steps = 0;

	for (size_t left = source.count; left && operation->found < operation->limit;) {
		char digits[MEMBERS_BATCH][INTEGER_TEXT_MAX];
		struct span names[MEMBERS_BATCH];
		size_t count = MIN(left, MEMBERS_BATCH);

		left -= count;
		for (size_t i = 0; i < count; i++) {
			const char *at = members_step(&iterator);

			ASSERT(at);
			names[i] = members_name(&source, at, digits[i]);
		}
		for (size_t i = 0; count && i < other_count; i++) {
			count = sift(names, count, &others[i], present);
			call_keep_alive_at(operation->call, steps++);
		}
		emit(operation, names, count);
		call_keep_alive_at(operation->call, steps++);
	}
}

static size_t total_size(const struct members *sets, size_t count)
{
	size_t total = 0;

	for (size_t i = 0; i < count; i++)
		total += sets[i].count;
	return total;
}

/* Whether there is a set of integers, and none of another kind. */
static bool are_integers(const struct members *sets, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (sets[i].count && sets[i].layout != LAYOUT_INTEGERS)
			return false;
	return total_size(sets, count);
}

/* Whether one walk along all the sets, in step, is the fastest way to `most` results or fewer. */
static bool suits_zipping(const struct operation *operation, size_t most)
{
	return operation->set_count <= SEARCHED_SETS_MAX &&
	       are_integers(operation->sets, operation->set_count) &&
	       most * ZIPPED_PER_SEARCH >= total_size(operation->sets, operation->set_count);
}

static void emit_integers(struct operation *operation, const int64_t *values, size_t count)
{
	operation->found += count;
	for (size_t i = 0; operation->output == OUTPUT_REPLY && i < count; i++)
		reply_integer_as_bulk(operation->call, values[i]);
	if (operation->output == OUTPUT_STORE && count)
		buffer_append(&operation->kept_integers,
			      (struct span){ (const char *)values, count * sizeof(*values) });
}

/* Passes the least integer that any of the sets has left, and returns a bit for each that had it.
 */
static ALWAYS_INLINE unsigned take_least(struct members *sets, size_t count, int64_t *least)
{
	int64_t heads[SEARCHED_SETS_MAX];
	unsigned holders = 0;

	*least = INT64_MAX;
	for (size_t i = 0; i < count; i++) {
		heads[i] = sets[i].first == sets[i].end
				   ? INT64_MAX
				   : members_integer(sets[i].first, sets[i].width);
		*least = MIN(*least, heads[i]);
	}
	for (size_t i = 0; i < count; i++) {
		size_t holds = (heads[i] == *least) & (sets[i].first != sets[i].end);

		sets[i].first += -holds & sets[i].width;
		holders |= holds << i;
	}
	return holders;
}

static ALWAYS_INLINE void zip(struct operation *operation, size_t set_count,
			      unsigned wanted_holders)
{
	struct members sets[SEARCHED_SETS_MAX] = { 0 };
	int64_t values[ZIP_BATCH];

	for (size_t i = 0; i < set_count; i++)
		sets[i] = operation->sets[i];
	for (size_t step = 0, holders = 1; holders; call_keep_alive_at(operation->call, step++)) {
		size_t count = 0;

		for (size_t i = 0; i < ZIP_BATCH; i++) {
			holders = wanted_holders && sets[0].first == sets[0].end
					  ? 0
					  : take_least(sets, set_count, &values[count]);
			if (!holders)
				break;
			count += !wanted_holders | (holders == wanted_holders);
		}
		emit_integers(operation, values, count);
	}
}

/* Emits, in order, the integers that just these sets hold, a bit for each; with 0, all of them. */
static void zip_integers(struct operation *operation, unsigned wanted_holders)
{
	/* A known number of sets fits in registers. */
	if (operation->set_count == 2)
		zip(operation, 2, wanted_holders);
	else
		zip(operation, operation->set_count, wanted_holders);
}

static int compare_sizes(const void *a, const void *b)
{
	size_t left = ((const struct members *)a)->count,
	       right = ((const struct members *)b)->count;

	return (left > right) - (left < right);
}

static void intersect(struct operation *operation)
{
	struct members *sets = operation->sets;

	qsort(sets, operation->set_count, sizeof(*sets), compare_sizes);
	if (suits_zipping(operation, MIN(sets[0].count, operation->limit)))
		zip_integers(operation, (1U << operation->set_count) - 1);
	else
		pass_through(operation, sets[0], sets + 1, operation->set_count - 1, true);
}

static uintptr_t address_of(const struct members *set)
{
	return set->records ? (uintptr_t)set->records : (uintptr_t)set->first;
}

static int compare_addresses(const void *a, const void *b)
{
	return (address_of(a) > address_of(b)) - (address_of(a) < address_of(b));
}

/* Keeps one of each set that is named several times, and returns how many are left. */
static size_t drop_repeats(struct members *sets, size_t count)
{
	size_t kept = 1;

	qsort(sets, count, sizeof(*sets), compare_addresses);
	for (size_t i = 1; i < count; i++)
		if (address_of(&sets[i]) != address_of(&sets[kept - 1]))
			sets[kept++] = sets[i];
	return kept;
}

/* Builds the union in a scratch key. A small one of integers comes out in order. */
static void merge(struct call *call, struct key *merged, struct members *sets, size_t count)
{
	size_t step = 0;

	count = drop_repeats(sets, count);
	/* Members come in the order of their hashes, which would crowd a table that has to grow. */
	if (!are_integers(sets, count))
		members_spread(merged, TYPE_SET, total_size(sets, count));
	for (size_t i = 0; i < count; i++) {
		struct members_iterator iterator = members_iterate(sets[i]);
		struct member member;

		for (; members_next(&iterator, &member); call_keep_alive_at(call, step++))
			set_add(merged, member.name, set_limits(call));
	}
}

/* Lets the reaper free it, if it is large. */
static void discard(struct call *call, struct key *scratch)
{
	scratch->keyspace = call->node->keyspace;
	key_delete(scratch);
}

static void unite(struct operation *operation)
{
	struct members *sets = operation->sets;
	size_t count = operation->set_count;
	struct key merged = { 0 };

	if (suits_zipping(operation, total_size(sets, count))) {
		zip_integers(operation, 0);
		return;
	}
	if (count > SEARCHED_SETS_MAX) {
		merge(operation->call, &merged, sets, count);
		pass_through(operation, members_of(merged.entry), NULL, 0, false);
		discard(operation->call, &merged);
		return;
	}
	for (size_t i = 0; i < count; i++)
		pass_through(operation, sets[i], sets, i, false);
}

static void subtract(struct operation *operation)
{
	struct members *sets = operation->sets;
	size_t others = operation->set_count - 1;
	struct key merged = { 0 };

	if (suits_zipping(operation, sets[0].count)) {
		zip_integers(operation, 1);
		return;
	}
	if (sets[0].count * others <= SEARCHED_SETS_MAX * total_size(sets, others + 1)) {
		pass_through(operation, sets[0], sets + 1, others, false);
		return;
	}
	merge(operation->call, &merged, sets + 1, others);

	struct members unwanted = members_of(merged.entry);

	pass_through(operation, sets[0], &unwanted, 1, false);
	discard(operation->call, &merged);
}

static void build_result(const struct operation *operation, struct key *result)
{
	const int64_t *integers = (const int64_t *)operation->kept_integers.data;
	const struct member_limits *limits = set_limits(operation->call);
	const char *cursor = operation->kept.bytes.data;
	char digits[INTEGER_TEXT_MAX];

	if (integers && set_create_integers(result, integers, operation->found, limits))
		return;
	set_reserve(result, operation->found, limits);
	for (size_t i = 0; i < operation->found; call_keep_alive_at(operation->call, i++))
		set_add_new(result,
			    integers ? integer_text(digits, integers[i]) : texts_next(&cursor),
			    limits);
}

static void store(const struct operation *operation)
{
	struct call *call = operation->call;
	struct key result = { 0 }, destination;

	call_open(call, &destination, 1, TYPE_ANY, OPEN_WRITE);
	if (operation->found)
		build_result(operation, &result);
	call_store(call, &destination, &result, EVENT_SET, call->command->name);
}

static void compute(struct operation *operation, operator_fn *combine)
{
	struct call *call = operation->call;

	if (operation->output == OUTPUT_REPLY) {
		struct outbox_gap gap = reply_open(call);

		combine(operation);
		reply_close_set(call, gap, operation->found);
		return;
	}
	combine(operation);
	if (operation->output == OUTPUT_STORE)
		store(operation);
	buffer_free(&operation->kept.bytes);
	buffer_free(&operation->kept_integers);
	reply_integer(call, (int64_t)MIN(operation->found, operation->limit));
}

/* The sets are in `set_count` arguments from `first` on. */
static void run(struct operation operation, uint32_t first, enum combination combination)
{
	static operator_fn *const operators[] = {
		[UNION] = unite, [INTERSECTION] = intersect, [DIFFERENCE] = subtract
	};
	struct members on_stack[SOURCES_ON_STACK];
	struct call *call = operation.call;
	struct room_tally room = { combination, operation.set_count };

	ASSERT(operation.set_count > 0);
	operation.sets = operation.set_count > SOURCES_ON_STACK
				 ? mem_alloc(operation.set_count * sizeof(struct members))
				 : on_stack;
	for (size_t i = 0; i < operation.set_count; i++) {
		const struct entry *entry =
			call_failed(call) ? NULL : call_read(call, first + i, TYPE_SET);

		operation.sets[i] = members_of(entry);
		room_tally_input(&room, entry, operation.sets[i].count);
	}
	if (!call_failed(call) &&
	    (operation.output == OUTPUT_COUNT || room_check_result(call, room.bytes)))
		compute(&operation, operators[combination]);
	if (operation.sets != on_stack)
		mem_free(operation.sets);
}

#define DEFINE_HANDLER(name, combination, to, first)                                 \
	static void name(struct call *call)                                          \
	{                                                                            \
		run((struct operation){ call, to, .set_count = call->argc - (first), \
					.limit = SIZE_MAX },                         \
		    first, combination);                                             \
	}

DEFINE_HANDLER(reply_intersection, INTERSECTION, OUTPUT_REPLY, 1)
DEFINE_HANDLER(reply_union, UNION, OUTPUT_REPLY, 1)
DEFINE_HANDLER(reply_difference, DIFFERENCE, OUTPUT_REPLY, 1)
DEFINE_HANDLER(store_intersection, INTERSECTION, OUTPUT_STORE, 2)
DEFINE_HANDLER(store_union, UNION, OUTPUT_STORE, 2)
DEFINE_HANDLER(store_difference, DIFFERENCE, OUTPUT_STORE, 2)

static void count_intersection(struct call *call)
{
	int64_t count, limit = 0;

	if (!argument_in_range(call, 1, 1, INT64_MAX, "ERR numkeys should be greater than 0",
			       &count))
		return;
	if (count > call->argc - 2) {
		reply_error(call, "ERR Number of keys can't be greater than number of args");
		return;
	}
	for (uint32_t i = 2 + count; i < call->argc && !call_failed(call); i += 2) {
		if (i + 1 < call->argc && argument_is(call, i, "limit"))
			argument_in_range(call, i + 1, 0, INT64_MAX, "ERR LIMIT can't be negative",
					  &limit);
		else
			reply_error(call, ERROR_SYNTAX);
	}
	if (!call_failed(call))
		run((struct operation){ call, OUTPUT_COUNT, .set_count = count,
					.limit = limit ? (size_t)limit : SIZE_MAX },
		    2, INTERSECTION);
}

#define REPLY_ROW                                                                              \
	.arity = -2, .flags = CMD_READ, .categories = ACL_SET,                                 \
	.keys = { KEY_RANGE(1, -1, 1, KEY_RO | KEY_ACCESS) }, .prefetch = prefetch_collection, \
	.tips = "nondeterministic_output_order", .syntax = "key [key ...]"
#define STORE_ROW                                                                             \
	.arity = -3, .flags = CMD_WRITE | CMD_DENY_OOM, .categories = ACL_SET,                \
	.keys = { KEY_AT(1, KEY_OW | KEY_UPDATE), KEY_RANGE(2, -1, 1, KEY_RO | KEY_ACCESS) }, \
	.syntax = "destination key [key ...]"

const struct command set_algebra_commands[] = {
	{ "sinter", reply_intersection, REPLY_ROW,
	  .summary = "Lists the members that are in all the sets." },
	{ "sunion", reply_union, REPLY_ROW,
	  .summary = "Lists the members that are in any of the sets." },
	{ "sdiff", reply_difference, REPLY_ROW,
	  .summary = "Lists the members of the first set that are in none of the others." },
	{ "sinterstore", store_intersection, STORE_ROW,
	  .summary = "Makes a set of what SINTER would list." },
	{ "sunionstore", store_union, STORE_ROW,
	  .summary = "Makes a set of what SUNION would list." },
	{ "sdiffstore", store_difference, STORE_ROW,
	  .summary = "Makes a set of what SDIFF would list." },
	{ "sintercard", count_intersection, .arity = -3, .flags = CMD_READ, .categories = ACL_SET,
	  .keys = { KEY_COUNTED(1, 1, KEY_RO | KEY_ACCESS) },
	  .syntax = "numkeys key [key ...] [LIMIT limit]",
	  .summary = "Counts the members that are in all the sets." },
	{ 0 },
};
