/* Commands that push, pop and move at the ends of lists, and their blocking forms. */
#include "commands/blocking/pops.h"
#include "commands/list/family.h"

static const char *const push_events[] = { "lpush", "rpush" };
static const char *const pop_events[] = { "lpop", "rpop" };
static const char *const pop_commands[] = { "LPOP", "RPOP" };
static const char *const end_names[] = { "LEFT", "RIGHT" };

static bool argument_end(struct call *call, uint32_t index, enum list_end *end)
{
	*end = argument_is(call, index, "left") ? LIST_LEFT : LIST_RIGHT;
	if (*end == LIST_LEFT || argument_is(call, index, "right"))
		return true;
	reply_error(call, ERROR_SYNTAX);
	return false;
}

static void push(struct call *call, enum list_end end, bool creates)
{
	struct key key;

	if (!elements_fit(call, 2) || !call_open(call, &key, 1, TYPE_LIST, OPEN_WRITE))
		return;
	if (key.entry || creates) {
		list_push_all(&key, end, call->argv + 2, call->argc - 2, list_limit(call));
		call_changed(call, &key, EVENT_LIST, push_events[end]);
	}
	reply_integer(call, (int64_t)list_length(key.entry));
}

static void push_left(struct call *call)
{
	push(call, LIST_LEFT, true);
}

static void push_right(struct call *call)
{
	push(call, LIST_RIGHT, true);
}

static void push_left_existing(struct call *call)
{
	push(call, LIST_LEFT, false);
}

static void push_right_existing(struct call *call)
{
	push(call, LIST_RIGHT, false);
}

static void drop(struct call *call, struct key *key, enum list_end end, size_t count)
{
	call_shrunk(call, key, EVENT_LIST, pop_events[end],
		    !list_trim(key, end, count, list_limit(call)));
}

static void pop_one(struct call *call, struct key *key, enum list_end end)
{
	char digits[INTEGER_TEXT_MAX];

	reply_bulk(call, pack_text(list_at_end(key->entry, end), digits));
	drop(call, key, end, 1);
}

/* Returns how many there were. */
static size_t pop_array(struct call *call, struct key *key, enum list_end end, size_t most)
{
	size_t count = MIN(most, list_length(key->entry));

	reply_array(call, count);
	reply_elements(call, key->entry, end, 0, count);
	if (count)
		drop(call, key, end, count);
	return count;
}

static void pop(struct call *call, enum list_end end)
{
	bool counted = call->argc == 3;
	int64_t count = 0;
	struct key key;

	if (call->argc > 3) {
		reply_wrong_arity(call);
		return;
	}
	if ((counted && !argument_in_range(call, 2, 0, INT64_MAX, ERROR_NOT_POSITIVE, &count)) ||
	    !call_open(call, &key, 1, TYPE_LIST, OPEN_WRITE))
		return;
	if (key.entry && counted)
		pop_array(call, &key, end, count);
	else if (key.entry)
		pop_one(call, &key, end);
	else if (counted)
		reply_null_array(call);
	else
		reply_null(call);
}

static void pop_left(struct call *call)
{
	pop(call, LIST_LEFT);
}

static void pop_right(struct call *call)
{
	pop(call, LIST_RIGHT);
}

static void blocking_pop(struct call *call, enum list_end end)
{
	struct blocking_request request = { .first_key = 1,
					    .key_count = call->argc - 2,
					    .type = TYPE_LIST };
	struct key key;

	if (!blocking_timeout_seconds(call, call->argc - 1, &request.timeout_ms) ||
	    !blocking_open_first(call, &request, &key))
		return;
	reply_array(call, 2);
	reply_bulk(call, key.name);
	pop_one(call, &key, end);
	CALL_EFFECT(call, span_of(pop_commands[end]), key.name);
}

static void blocking_pop_left(struct call *call)
{
	blocking_pop(call, LIST_LEFT);
}

static void blocking_pop_right(struct call *call)
{
	blocking_pop(call, LIST_RIGHT);
}

static void pop_from_several(struct call *call, bool blocks)
{
	struct multiple_pop request = { TYPE_LIST, { "left", "right" }, blocks };
	char digits[INTEGER_TEXT_MAX];
	struct key key;

	if (!blocking_begin_multiple_pop(call, &request, &key))
		return;

	int64_t count = (int64_t)pop_array(call, &key, request.end, request.count);

	CALL_EFFECT(call, span_of(pop_commands[request.end]), key.name,
		    integer_text(digits, count));
}

static void multiple_pop(struct call *call)
{
	pop_from_several(call, false);
}

static void blocking_multiple_pop(struct call *call)
{
	pop_from_several(call, true);
}

static void rotate(struct call *call, struct key *key, struct span text, enum list_end from,
		   enum list_end to)
{
	if (from != to && list_length(key->entry) > 1) {
		char *copy = mem_strdup(text);

		list_trim(key, from, 1, list_limit(call));
		list_push(key, to, (struct span){ copy, text.len }, list_limit(call));
		mem_free(copy);
	}
	call_changed(call, key, EVENT_LIST, push_events[to]);
	call_changed(call, key, EVENT_LIST, pop_events[from]);
}

/* Returns whether it moved an element. */
static bool move(struct call *call, enum list_end from, enum list_end to, int64_t timeout_ms)
{
	char digits[INTEGER_TEXT_MAX];
	struct key source, target;

	if (!call_open(call, &source, 1, TYPE_LIST, OPEN_WRITE))
		return false;
	if (!source.entry) {
		if (timeout_ms == BLOCKING_NEVER)
			reply_null(call);
		else
			blocking_wait(call, &(struct blocking_request){ .first_key = 1,
									.key_count = 1,
									.type = TYPE_LIST,
									.timeout_ms = timeout_ms,
									.destination = 2,
									.null_is_string = true });
		return false;
	}
	if (!call_open(call, &target, 2, TYPE_LIST, OPEN_WRITE))
		return false;

	struct span text = pack_text(list_at_end(source.entry, from), digits);

	reply_bulk(call, text);
	/* INFO counts a move as one change, though the hook sees two. */
	counter_add(&call->worker->lcore_counters.changes, -1);
	if (target.entry == source.entry) {
		rotate(call, &source, text, from, to);
		return true;
	}
	list_push(&target, to, text, list_limit(call));
	call_changed(call, &target, EVENT_LIST, push_events[to]);
	drop(call, &source, from, 1);
	return true;
}

static void move_between_ends(struct call *call)
{
	enum list_end from, to;

	if (argument_end(call, 3, &from) && argument_end(call, 4, &to))
		move(call, from, to, BLOCKING_NEVER);
}

static void move_right_to_left(struct call *call)
{
	move(call, LIST_RIGHT, LIST_LEFT, BLOCKING_NEVER);
}

static void blocking_move_between_ends(struct call *call)
{
	enum list_end from, to;
	int64_t timeout_ms;

	if (argument_end(call, 3, &from) && argument_end(call, 4, &to) &&
	    blocking_timeout_seconds(call, 5, &timeout_ms) && move(call, from, to, timeout_ms))
		CALL_EFFECT(call, SPAN("LMOVE"), call->argv[1], call->argv[2],
			    span_of(end_names[from]), span_of(end_names[to]));
}

static void blocking_move_right_to_left(struct call *call)
{
	int64_t timeout_ms;

	if (blocking_timeout_seconds(call, 3, &timeout_ms) &&
	    move(call, LIST_RIGHT, LIST_LEFT, timeout_ms))
		CALL_EFFECT(call, SPAN("RPOPLPUSH"), call->argv[1], call->argv[2]);
}

#define TAKEN_FROM (KEY_RW | KEY_ACCESS | KEY_DELETE)
#define PUSH_ROW                                                                           \
	.arity = -3, .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST, .categories = ACL_LIST, \
	.keys = { KEY_AT(1, KEY_RW | KEY_INSERT) }, .syntax = "key element [element ...]"
#define POP_ROW                                                             \
	.arity = -2, .flags = CMD_WRITE | CMD_FAST, .categories = ACL_LIST, \
	.keys = { KEY_AT(1, TAKEN_FROM) }, .syntax = "key [count]"
#define BLOCKING_POP_ROW                                                        \
	.arity = -3, .flags = CMD_WRITE | CMD_BLOCKING, .categories = ACL_LIST, \
	.keys = { KEY_RANGE(1, -2, 1, TAKEN_FROM) }, .syntax = "key [key ...] timeout"
#define MOVE_ROW(more_flags)                                                      \
	.flags = CMD_WRITE | CMD_DENY_OOM | (more_flags), .categories = ACL_LIST, \
	.keys = { KEY_AT(1, TAKEN_FROM), KEY_AT(2, KEY_RW | KEY_INSERT) }

const struct command list_end_commands[] = {
	{ "lpush", push_left, PUSH_ROW, .prefetch = list_prefetch_left,
	  .summary = "Adds elements at the left of a list, starting one if need be." },
	{ "rpush", push_right, PUSH_ROW, .prefetch = list_prefetch_right,
	  .summary = "Adds elements at the right of a list, starting one if need be." },
	{ "lpushx", push_left_existing, PUSH_ROW, .prefetch = list_prefetch_left,
	  .summary = "Adds elements at the left of a list that is already there." },
	{ "rpushx", push_right_existing, PUSH_ROW, .prefetch = list_prefetch_right,
	  .summary = "Adds elements at the right of a list that is already there." },
	{ "lpop", pop_left, POP_ROW, .prefetch = list_prefetch_left,
	  .summary = "Takes elements from the left of a list." },
	{ "rpop", pop_right, POP_ROW, .prefetch = list_prefetch_right,
	  .summary = "Takes elements from the right of a list." },
	{ "blpop", blocking_pop_left, BLOCKING_POP_ROW, .prefetch = list_prefetch_left,
	  .summary =
		  "Takes the leftmost element of the first list that has one, or waits for one." },
	{ "brpop", blocking_pop_right, BLOCKING_POP_ROW, .prefetch = list_prefetch_right,
	  .summary =
		  "Takes the rightmost element of the first list that has one, or waits for one." },
	{ "lmpop", multiple_pop, .arity = -4, .flags = CMD_WRITE, .categories = ACL_LIST,
	  .keys = { KEY_COUNTED(1, 1, TAKEN_FROM) },
	  .syntax = "numkeys key [key ...] <LEFT | RIGHT> [COUNT count]",
	  .summary = "Takes elements from one end of the first list that has any." },
	{ "blmpop", blocking_multiple_pop, .arity = -5, .flags = CMD_WRITE | CMD_BLOCKING,
	  .categories = ACL_LIST, .keys = { KEY_COUNTED(2, 1, TAKEN_FROM) },
	  .syntax = "timeout numkeys key [key ...] <LEFT | RIGHT> [COUNT count]",
	  .summary = "Does what LMPOP does, but waits while all the lists are empty." },
	{ "lmove", move_between_ends, .arity = 5, MOVE_ROW(0),
	  .syntax = "source destination <LEFT | RIGHT> <LEFT | RIGHT>",
	  .summary = "Carries one element from an end of one list to an end of another." },
	{ "blmove", blocking_move_between_ends, .arity = 6, MOVE_ROW(CMD_BLOCKING),
	  .syntax = "source destination <LEFT | RIGHT> <LEFT | RIGHT> timeout",
	  .summary = "Does what LMOVE does, but waits while the source is empty." },
	{ "rpoplpush", move_right_to_left, .arity = 3, MOVE_ROW(0), .prefetch = list_prefetch_right,
	  .syntax = "source destination",
	  .summary = "Carries one element from the right of one list to the left of another." },
	{ "brpoplpush", blocking_move_right_to_left, .arity = 4, MOVE_ROW(CMD_BLOCKING),
	  .prefetch = list_prefetch_right, .syntax = "source destination timeout",
	  .summary = "Does what RPOPLPUSH does, but waits while the source is empty." },
	{ 0 },
};
