/* SORT: copies a collection's elements out, weighs and orders them, and replies or stores. */
#include "commands/key/key.h"
#include "commands/list/family.h"
#include "commands/sort/order.h"
#include "commands/sort/request.h"
#include "types/set/set.h"
#include "types/zset/zset.h"

#define EFFECT_ELEMENTS_MAX 128
#define TEXT_BYTES_GUESS 16
#define PREFETCH_DISTANCE ((size_t)16)

struct sorting {
	struct call *call;
	struct sort_request request;
	struct buffer texts, weights;
	struct element *elements;
	struct ranked *places;
	size_t count, weighed;
	size_t first, end; /* the places that LIMIT leaves */
	struct key result; /* for STORE */
};

static struct extent keep(struct buffer *buffer, struct span text)
{
	struct extent extent = { buffer->len, text.len };

	buffer_append(buffer, text);
	return extent;
}

static ALWAYS_INLINE void add_element(struct sorting *sorting, struct span text)
{
	struct element *element = &sorting->elements[sorting->count];

	element->text = element->weight = keep(&sorting->texts, text);
	sorting->places[sorting->count++].element = element;
	if (UNLIKELY(sorting->count % ELEMENTS_BETWEEN_POLLS == 0))
		call_keep_alive(sorting->call);
}

static void copy_list(struct sorting *sorting, const struct entry *entry, size_t skipped,
		      size_t count, bool reverse)
{
	enum list_end from = reverse ? LIST_RIGHT : LIST_LEFT;
	struct list_iterator iterator;
	char digits[INTEGER_TEXT_MAX];

	list_iterate(&iterator, entry, from, skipped);
	while (sorting->count < count)
		add_element(sorting, pack_text(list_next(&iterator, from), digits));
}

static void copy_zset(struct sorting *sorting, const struct entry *entry, size_t skipped,
		      size_t count, bool reverse)
{
	struct zset_iterator iterator;

	zset_iterate(&iterator, entry, reverse ? zset_length(entry) - skipped - count : skipped,
		     count, reverse);
	while (zset_next(&iterator))
		add_element(sorting, zset_name(&iterator));
}

static void copy_set(struct sorting *sorting, const struct entry *entry, size_t skipped,
		     size_t count)
{
	struct members_iterator iterator = members_iterate(members_of(entry));
	char digits[INTEGER_TEXT_MAX];

	for (; skipped; skipped--)
		members_step(&iterator);
	while (sorting->count < count)
		add_element(sorting,
			    members_name(&iterator.members, members_step(&iterator), digits));
}

static size_t length_of(const struct entry *entry)
{
	if (entry->type == TYPE_LIST)
		return list_length(entry);
	return entry->type == TYPE_SET ? members_count(entry) : zset_length(entry);
}

/* When nothing is to be sorted, only the elements within LIMIT are copied. */
static void copy_elements(struct sorting *sorting, const struct entry *entry)
{
	const struct sort_request *request = &sorting->request;
	size_t count = length_of(entry), skipped = 0;
	bool reverse = request->unsorted && request->descending;

	sorting->first = MIN((size_t)MAX(request->offset, 0), count);
	sorting->end = request->count < 0 ? count : MIN(sorting->first + request->count, count);
	if (request->unsorted) {
		skipped = sorting->first;
		sorting->first = 0;
		sorting->end = count = sorting->end - skipped;
	}
	if (!count)
		return;
	sorting->elements = mem_alloc(count * (sizeof(struct element) + sizeof(struct ranked)));
	sorting->places = (struct ranked *)(sorting->elements + count);
	buffer_reserve(&sorting->texts, count * TEXT_BYTES_GUESS);
	if (entry->type == TYPE_LIST)
		copy_list(sorting, entry, skipped, count, reverse);
	else if (entry->type == TYPE_ZSET)
		copy_zset(sorting, entry, skipped, count, reverse);
	else
		copy_set(sorting, entry, skipped, count);
}

static void set_weight(void *context, const struct span *value)
{
	struct sorting *sorting = context;

	sorting->elements[sorting->weighed++].weight =
		value ? keep(&sorting->weights, *value) : NO_WEIGHT;
}

static bool put_in_order(struct sorting *sorting)
{
	const struct sort_request *request = &sorting->request;
	const char *texts = sorting->texts.data;
	struct ordering ordering = {
		texts, texts, request->alphabetic, request->descending, sorting->first, sorting->end
	};

	if (request->by.kind == PATTERN_KEY) {
		struct lookups lookups;

		lookups_begin(&lookups, sorting->call, set_weight, sorting);
		for (size_t i = 0; i < sorting->count; i++)
			lookups_add(&lookups, &request->by,
				    extent_in(texts, sorting->elements[i].text));
		lookups_end(&lookups);
		ordering.weights = sorting->weights.data;
	}
	return order_elements(sorting->call, sorting->places, sorting->count, &ordering);
}

static void output(void *context, const struct span *value)
{
	struct sorting *sorting = context;

	if (sorting->request.store)
		list_push(&sorting->result, LIST_RIGHT, value ? *value : SPAN(""),
			  list_limit(sorting->call));
	else if (value)
		reply_bulk(sorting->call, *value);
	else
		reply_null(sorting->call);
}

/* Once sorted, neighbours lie far apart: first an element is fetched, and later its text. */
static void prefetch_after(const struct sorting *sorting, size_t place)
{
	const struct ranked *places = sorting->places + place;

	if (place + 2 * PREFETCH_DISTANCE >= sorting->end)
		return;
	prefetch_line(places[2 * PREFETCH_DISTANCE].element);
	prefetch_line(sorting->texts.data + places[PREFETCH_DISTANCE].element->text.at);
}

static void output_all(struct sorting *sorting)
{
	struct call *call = sorting->call;
	const struct pattern *gets = (const struct pattern *)sorting->request.gets.data;
	size_t get_count = sorting->request.gets.len / sizeof(*gets);
	bool replying = !sorting->request.store;
	struct lookups lookups;

	if (replying)
		reply_array(call, (sorting->end - sorting->first) * MAX(get_count, 1));
	lookups_begin(&lookups, call, output, sorting);
	for (size_t i = sorting->first; i < sorting->end; i++) {
		struct span text = extent_in(sorting->texts.data, sorting->places[i].element->text);

		prefetch_after(sorting, i);
		if (UNLIKELY((i + 1) % ELEMENTS_BETWEEN_POLLS == 0))
			call_keep_alive(call);
		if (!get_count)
			output(sorting, &text);
		else if (replying && reply_overflowed(call))
			break;
		for (size_t get = 0; get < get_count; get++)
			lookups_add(&lookups, &gets[get], text);
	}
	lookups_end(&lookups);
}

/* What patterns find depends on the clock, and the order of ties on the node's tables. */
static void give_effects(struct call *call, const struct key *key)
{
	struct span argv[2 + EFFECT_ELEMENTS_MAX] = { SPAN("RPUSH"), key->name };
	char digits[EFFECT_ELEMENTS_MAX][INTEGER_TEXT_MAX];
	struct list_iterator iterator;

	CALL_EFFECT(call, SPAN("DEL"), key->name);
	if (key->entry)
		list_iterate(&iterator, key->entry, LIST_LEFT, 0);
	for (size_t left = list_length(key->entry), count; left; left -= count) {
		count = MIN(left, EFFECT_ELEMENTS_MAX);
		for (size_t i = 0; i < count; i++)
			argv[2 + i] = pack_text(list_next(&iterator, LIST_LEFT), digits[i]);
		call_effect(call, argv, 2 + count);
	}
}

static void store(struct sorting *sorting)
{
	struct call *call = sorting->call;
	struct key key;

	call_open(call, &key, sorting->request.store, TYPE_ANY, OPEN_WRITE);
	reply_integer(call, list_length(sorting->result.entry));

	enum type old_type = key_type(&key);

	if (sorting->result.entry) {
		key_move(&key, &sorting->result);
		call_notify_replaced(call, &key, old_type);
		call_changed(call, &key, EVENT_LIST, "sortstore");
	} else if (key.entry) {
		call_shrunk(call, &key, EVENT_LIST, NULL, true);
	}
	if (call_wants_effects(call) && call->flags & CALL_CHANGED && sorting->request.opens_keys)
		give_effects(call, &key);
}

static void run(struct sorting *sorting)
{
	struct call *call = sorting->call;
	struct sort_request *request = &sorting->request;
	const struct entry *entry = call_read(call, 1, TYPE_ANY);

	if (entry && entry->type != TYPE_LIST && entry->type != TYPE_SET &&
	    entry->type != TYPE_ZSET) {
		reply_error(call, ERROR_WRONG_TYPE);
		return;
	}
	/* A set has no order of its own that would be the same on another node. */
	if (entry && entry->type == TYPE_SET && request->unsorted &&
	    (request->store || call->flags & CALL_IN_SCRIPT)) {
		request->unsorted = false;
		request->alphabetic = true;
		request->by.kind = PATTERN_NOTHING;
	}
	if (entry)
		copy_elements(sorting, entry);
	if (!request->unsorted && !put_in_order(sorting)) {
		reply_error(call, "ERR One or more scores can't be converted into double");
		return;
	}
	output_all(sorting);
	if (request->store)
		store(sorting);
}

static void sort(struct call *call)
{
	struct sorting sorting = { call };

	if (sort_request_parse(call, &sorting.request) &&
	    (!sorting.request.opens_keys || call_enter_open_mode(call)))
		run(&sorting);
	buffer_free(&sorting.request.gets);
	buffer_free(&sorting.texts);
	buffer_free(&sorting.weights);
	mem_free(sorting.elements);
}

#define CATEGORIES (ACL_SET | ACL_SORTEDSET | ACL_LIST | ACL_DANGEROUS)
#define READ_KEYS KEY_AT(1, KEY_RO | KEY_ACCESS), KEY_UNKNOWN(KEY_RO | KEY_ACCESS)
#define OPTIONS                                                                               \
	"key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] " \
	"[ALPHA]"

static const struct command commands[] = {
	{ "sort", sort, .arity = -2, .flags = CMD_WRITE | CMD_DENY_OOM, .categories = CATEGORIES,
	  .keys = { READ_KEYS, KEY_UNKNOWN(KEY_OW | KEY_UPDATE) }, .find_keys = sort_find_keys,
	  .syntax = OPTIONS " [STORE destination]",
	  .summary = "Orders a list, set or sorted set, by its elements or by keys named after "
		     "them." },
	{ "sort_ro", sort, .arity = -2, .flags = CMD_READ, .categories = CATEGORIES,
	  .keys = { READ_KEYS }, .syntax = OPTIONS,
	  .summary = "Does what SORT does, but cannot store, and so runs on replicas." },
	{ 0 },
};

const struct feature sort_feature = { .group = "generic", .commands = COMMAND_TABLES(commands) };
