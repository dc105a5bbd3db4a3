/* Commands that reach into a list, by index or by value. */
#include "commands/list/family.h"

#define ELEMENTS_PER_SLICE (16 * KIB)

struct range {
	size_t first, count;
};

struct search {
	int64_t rank, count, compared_max; /* `count` is -1 if it was not given */
};

/* A negative index counts from the right. False if there is no such element. */
static bool resolve_index(int64_t wanted, size_t length, size_t *index)
{
	*index = wanted < 0 ? length + wanted : (size_t)wanted;
	return *index < length;
}

static struct range resolve_range(int64_t first, int64_t last, int64_t length)
{
	first = first < 0 ? MAX(first + length, 0) : first;
	last = last < 0 ? last + length : MIN(last, length - 1);
	return first > last ? (struct range){ 0 } : (struct range){ first, last - first + 1 };
}

static void count_elements(struct call *call)
{
	const struct entry *entry = call_read(call, 1, TYPE_LIST);

	if (!call_failed(call))
		reply_integer(call, (int64_t)list_length(entry));
}

static void get_element(struct call *call)
{
	const struct entry *entry = call_read(call, 1, TYPE_LIST);
	char digits[INTEGER_TEXT_MAX];
	int64_t wanted;
	size_t index;

	if (call_failed(call) || (entry && !argument_integer(call, 2, &wanted)))
		return;
	if (entry && resolve_index(wanted, list_length(entry), &index))
		reply_bulk(call, pack_text(list_at(entry, index), digits));
	else
		reply_null(call);
}

static void set_element(struct call *call)
{
	struct key key;
	int64_t wanted;
	size_t index;

	if (!elements_fit(call, 3) || !call_open(call, &key, 1, TYPE_LIST, OPEN_WRITE) ||
	    (key.entry && !argument_integer(call, 2, &wanted)))
		return;
	if (!key.entry) {
		reply_error(call, ERROR_NO_SUCH_KEY);
	} else if (!resolve_index(wanted, list_length(key.entry), &index)) {
		reply_error(call, "ERR index out of range");
	} else {
		list_set(&key, index, call->argv[3], list_limit(call));
		call_changed(call, &key, EVENT_LIST, "lset");
		reply_ok(call);
	}
}

static void get_range(struct call *call)
{
	int64_t first, last;

	if (!argument_integer(call, 2, &first) || !argument_integer(call, 3, &last))
		return;

	const struct entry *entry = call_read(call, 1, TYPE_LIST);
	struct range range = resolve_range(first, last, (int64_t)list_length(entry));

	if (call_failed(call))
		return;
	reply_array(call, range.count);
	for (; range.count > ELEMENTS_PER_SLICE; range.count -= ELEMENTS_PER_SLICE) {
		reply_elements(call, entry, LIST_LEFT, range.first, ELEMENTS_PER_SLICE);
		range.first += ELEMENTS_PER_SLICE;
		if (reply_overflowed(call))
			return;
		call_keep_alive(call);
	}
	reply_elements(call, entry, LIST_LEFT, range.first, range.count);
}

static void trim(struct call *call)
{
	int64_t first, last;
	struct key key;

	if (!argument_integer(call, 2, &first) || !argument_integer(call, 3, &last) ||
	    !call_open(call, &key, 1, TYPE_LIST, OPEN_WRITE))
		return;

	size_t length = list_length(key.entry);
	struct range kept = resolve_range(first, last, (int64_t)length);

	if (kept.count) {
		list_trim(&key, LIST_RIGHT, length - kept.first - kept.count, list_limit(call));
		list_trim(&key, LIST_LEFT, kept.first, list_limit(call));
	}
	if (key.entry)
		call_shrunk(call, &key, EVENT_LIST, "ltrim", !kept.count);
	reply_ok(call);
}

static void insert(struct call *call)
{
	bool after = argument_is(call, 2, "after");
	struct list_iterator iterator;
	struct key key;

	if (!after && !argument_is(call, 2, "before")) {
		reply_error(call, ERROR_SYNTAX);
		return;
	}
	if (!elements_fit(call, 4) || !call_open(call, &key, 1, TYPE_LIST, OPEN_WRITE))
		return;
	if (!key.entry) {
		reply_integer(call, 0);
		return;
	}
	list_iterate(&iterator, key.entry, LIST_LEFT, 0);

	size_t length = list_length(key.entry);
	size_t pivot = list_search(&iterator, LIST_LEFT, pack_item_of(call->argv[3]), length);

	if (pivot == length) {
		reply_integer(call, -1);
		return;
	}
	list_insert(&key, pivot + after, call->argv[4], list_limit(call));
	call_changed(call, &key, EVENT_LIST, "linsert");
	reply_integer(call, (int64_t)length + 1);
}

static void remove_elements(struct call *call)
{
	size_t removed = 0;
	struct key key;
	int64_t count;

	if (!argument_in_range(call, 2, -INT64_MAX, INT64_MAX, NULL, &count) ||
	    !call_open(call, &key, 1, TYPE_LIST, OPEN_WRITE))
		return;

	size_t length = list_length(key.entry);

	if (length)
		removed =
			list_remove(&key, count < 0 ? LIST_RIGHT : LIST_LEFT, call->argv[3],
				    count ? (size_t)MAX(count, -count) : length, list_limit(call));
	if (removed)
		call_shrunk(call, &key, EVENT_LIST, "lrem", removed == length);
	reply_integer(call, (int64_t)removed);
}

static bool parse_search_option(struct call *call, uint32_t at, struct search *search)
{
	bool has_value = at + 1 < call->argc;

	if (has_value && argument_is(call, at, "count"))
		return argument_in_range(call, at + 1, 0, INT64_MAX, "ERR COUNT can't be negative",
					 &search->count);
	if (has_value && argument_is(call, at, "maxlen"))
		return argument_in_range(call, at + 1, 0, INT64_MAX, "ERR MAXLEN can't be negative",
					 &search->compared_max);
	if (!has_value || !argument_is(call, at, "rank"))
		reply_error(call, ERROR_SYNTAX);
	else if (argument_in_range(call, at + 1, -INT64_MAX, INT64_MAX, NULL, &search->rank) &&
		 !search->rank)
		reply_error(call, "ERR RANK can't be zero: use 1 to start from the first match, "
				  "2 from the second ... or use negative to start from the end of "
				  "the list");
	return !call_failed(call);
}

/* Replies with the index of each match that is wanted, and returns how many there were. */
static size_t reply_matches(struct call *call, const struct entry *entry,
			    const struct search *search)
{
	enum list_end from = search->rank < 0 ? LIST_RIGHT : LIST_LEFT;
	struct pack_item item = pack_item_of(call->argv[2]);
	size_t length = list_length(entry), found = 0;
	size_t reach = search->compared_max ? MIN(length, (size_t)search->compared_max) : length;
	size_t wanted = search->count ? (size_t)MAX(search->count, 1) : length;
	size_t ignored = MAX(search->rank, -search->rank) - 1;
	struct list_iterator iterator;

	if (!entry)
		return 0;
	list_iterate(&iterator, entry, from, 0);
	for (size_t passed = 0; found < wanted; passed++) {
		passed += list_search(&iterator, from, item, reach - passed);
		if (passed == reach)
			break;
		if (ignored) {
			ignored--;
			continue;
		}
		reply_integer(call, (int64_t)(from == LIST_LEFT ? passed : length - 1 - passed));
		found++;
	}
	return found;
}

static void find_elements(struct call *call)
{
	struct search search = { .rank = 1, .count = -1 };

	for (uint32_t at = 3; at < call->argc; at += 2)
		if (!parse_search_option(call, at, &search))
			return;

	const struct entry *entry = call_read(call, 1, TYPE_LIST);

	if (call_failed(call))
		return;
	if (search.count >= 0) {
		struct outbox_gap gap = reply_open(call);

		reply_close_array(call, gap, reply_matches(call, entry, &search));
	} else if (!reply_matches(call, entry, &search)) {
		reply_null(call);
	}
}

#define ROW(row_arity, row_flags, key_flags)                                \
	.arity = (row_arity), .flags = (row_flags), .categories = ACL_LIST, \
	.keys = { KEY_AT(1, key_flags) }

const struct command list_position_commands[] = {
	{ "llen", count_elements, ROW(2, CMD_READ | CMD_FAST, KEY_RO),
	  .prefetch = list_prefetch_chain, .syntax = "key",
	  .summary = "Counts the elements of a list." },
	{ "lindex", get_element, ROW(3, CMD_READ, KEY_RO | KEY_ACCESS),
	  .prefetch = list_prefetch_index, .syntax = "key index",
	  .summary = "Reads the element at one position of a list." },
	{ "lset", set_element, ROW(4, CMD_WRITE | CMD_DENY_OOM, KEY_RW | KEY_UPDATE),
	  .prefetch = list_prefetch_index, .syntax = "key index element",
	  .summary = "Overwrites the element at one position of a list." },
	{ "lrange", get_range, ROW(4, CMD_READ, KEY_RO | KEY_ACCESS),
	  .prefetch = list_prefetch_index, .syntax = "key start stop",
	  .summary = "Reads the elements between two positions of a list, both included." },
	{ "ltrim", trim, ROW(4, CMD_WRITE, KEY_RW | KEY_DELETE), .prefetch = list_prefetch_right,
	  .syntax = "key start stop",
	  .summary = "Cuts a list down to the elements between two positions." },
	{ "linsert", insert, ROW(5, CMD_WRITE | CMD_DENY_OOM, KEY_RW | KEY_INSERT),
	  .prefetch = list_prefetch_left, .syntax = "key <BEFORE | AFTER> pivot element",
	  .summary = "Adds an element beside the first one that equals the pivot." },
	{ "lrem", remove_elements, ROW(4, CMD_WRITE, KEY_RW | KEY_DELETE),
	  .prefetch = list_prefetch_left, .syntax = "key count element",
	  .summary = "Deletes copies of an element, starting from either end of a list." },
	{ "lpos", find_elements, ROW(-3, CMD_READ, KEY_RO | KEY_ACCESS),
	  .prefetch = list_prefetch_left,
	  .syntax = "key element [RANK rank] [COUNT num-matches] [MAXLEN len]",
	  .summary = "Finds the positions at which a list holds an element." },
	{ 0 },
};
