/* SORT: lists a collection's elements, weighs and orders them, and replies or stores. */
#include "commands/key/key.h"
#include "commands/list/family.h"
#include "commands/sort/order.h"
#include "commands/sort/request.h"
#include "types/set/set.h"
#include "types/zset/zset.h"

#define EFFECT_ELEMENTS_MAX 128
#define LARGE_VALUE_BYTES KIB

/* An item is an element's position in the collection, which stays as it is until the end. */
struct sorting {
	struct call *call;
	struct sort_request request;
	struct members layout; /* how to read an item, unless it is of a large sorted set */
	bool of_large_zset;
	struct ordering order;
	struct weighed *weighed; /* with both BY and ALPHA */
	size_t weights;		 /* how many have been found so far */
	bool has_bad_number;
	struct key result; /* for STORE */
	size_t kept_bytes;
};

struct weighed {
	const void *item;
	struct span weight;
	char digits[INTEGER_TEXT_MAX];
};

static struct span text_of(const void *context, const void *item, char digits[INTEGER_TEXT_MAX])
{
	const struct sorting *sorting = context;

	return sorting->of_large_zset ? zset_member_name(item)
				      : members_name(&sorting->layout, item, digits);
}

static struct span text_at(const struct sorting *sorting, size_t at, size_t end,
			   char digits[INTEGER_TEXT_MAX])
{
	return text_of(sorting, item_at(sorting->call, sorting->order.places, at, end), digits);
}

static ALWAYS_INLINE void add_item(struct sorting *sorting, size_t at, const void *item)
{
	sorting->order.places[at] = (struct ranked){ .item = item };
	call_keep_alive_at(sorting->call, at);
}

static void list_list(struct sorting *sorting, const struct entry *entry, size_t skipped,
		      bool reverse)
{
	enum list_end from = reverse ? LIST_RIGHT : LIST_LEFT;
	struct list_iterator iterator;

	list_iterate(&iterator, entry, from, skipped);
	for (size_t i = 0; i < sorting->order.count; i++)
		add_item(sorting, i, list_next(&iterator, from));
}

static void list_zset(struct sorting *sorting, const struct entry *entry, size_t skipped,
		      bool reverse)
{
	size_t count = sorting->order.count;
	struct zset_iterator iterator;

	sorting->of_large_zset = !zset_is_packed(entry);
	zset_iterate(&iterator, entry, reverse ? zset_length(entry) - skipped - count : skipped,
		     count, reverse);
	for (size_t i = 0; zset_next(&iterator); i++)
		add_item(sorting, i, zset_mark(&iterator).member);
}

static void list_set_members(struct sorting *sorting, const struct entry *entry, size_t skipped)
{
	struct members_iterator iterator = members_iterate(members_of(entry));

	sorting->layout = iterator.members;
	for (; skipped; skipped--)
		members_step(&iterator);
	for (size_t i = 0; i < sorting->order.count; i++)
		add_item(sorting, i, members_step(&iterator));
}

static size_t length_of(const struct entry *entry)
{
	if (entry->type == TYPE_LIST)
		return list_length(entry);
	return entry->type == TYPE_SET ? members_count(entry) : zset_length(entry);
}

/* When nothing is to be sorted, only the elements within LIMIT are listed. */
static void list_items(struct sorting *sorting, const struct entry *entry)
{
	const struct sort_request *request = &sorting->request;
	struct ordering *order = &sorting->order;
	size_t length = length_of(entry), skipped = 0;
	bool reverse = request->unsorted && request->descending;

	order->count = length;
	order->first = MIN((size_t)MAX(request->offset, 0), length);
	order->end = request->count < 0 ? length : MIN(order->first + request->count, length);
	if (request->unsorted) {
		skipped = order->first;
		order->first = 0;
		order->end = order->count = order->end - skipped;
	}
	if (!order->count)
		return;
	order->places = mem_alloc(order->count * sizeof(struct ranked));
	sorting->layout.layout = LAYOUT_PACK;
	if (entry->type == TYPE_LIST)
		list_list(sorting, entry, skipped, reverse);
	else if (entry->type == TYPE_ZSET)
		list_zset(sorting, entry, skipped, reverse);
	else
		list_set_members(sorting, entry, skipped);
}

static void take_number(void *context, const struct span *value)
{
	struct sorting *sorting = context;
	double number = 0;

	sorting->has_bad_number |= value && !real_parse(*value, &number);
	sorting->order.places[sorting->weights++].rank = rank_of_number(number);
}

static void take_text(void *context, const struct span *value)
{
	struct sorting *sorting = context;
	struct ranked *place = &sorting->order.places[sorting->weights];
	struct weighed *weighed = &sorting->weighed[sorting->weights++];

	weighed->item = place->item;
	weighed->weight = value ? *value : (struct span){ 0 };
	if (value && value->len <= sizeof(weighed->digits)) {
		span_copy(weighed->digits, *value);
		weighed->weight.data = weighed->digits;
	}
	place->item = weighed;
}

static struct span weight_of(const void *context UNUSED, const void *item,
			     char digits[INTEGER_TEXT_MAX] UNUSED)
{
	return ((const struct weighed *)item)->weight;
}

/* Passes each element's weight to `take`: what BY names, or else its own text. */
static ALWAYS_INLINE void weigh(struct sorting *sorting, lookup_fn *take)
{
	const struct pattern *by = &sorting->request.by;
	char digits[INTEGER_TEXT_MAX];
	struct lookups lookups;

	lookups_begin(&lookups, sorting->call, take, sorting);
	for (size_t i = 0; i < sorting->order.count; i++) {
		struct span text = text_at(sorting, i, sorting->order.count, digits);

		if (by->kind == PATTERN_KEY)
			lookups_add(&lookups, by, text);
		else
			take(sorting, &text);
	}
	lookups_end(&lookups);
}

static bool keeps_weights(const struct sort_request *request)
{
	return request->alphabetic && request->by.kind == PATTERN_KEY;
}

static size_t bytes_needed(const struct sort_request *request, const struct entry *entry)
{
	size_t each = sizeof(struct ranked) + (keeps_weights(request) ? sizeof(struct weighed) : 0);
	size_t count = length_of(entry);

	if (request->unsorted && request->count >= 0)
		count = MIN(count, (size_t)request->count);
	/* A pattern copies an element, and one of them may be most of the collection. */
	return count * each + (request->opens_keys || request->gets.len ? entry_memory(entry) : 0);
}

/* Equal numbers go by their elements' text, and equal text stays as it was. */
static bool put_in_order(struct sorting *sorting)
{
	const struct sort_request *request = &sorting->request;
	struct ordering *order = &sorting->order;

	order->descending = request->descending;
	order->stable = keeps_weights(request);
	order->text_of = order->stable ? weight_of : text_of;
	order->context = sorting;
	if (order->stable) {
		sorting->weighed = mem_alloc(order->count * sizeof(struct weighed));
		weigh(sorting, take_text);
	}
	if (request->alphabetic)
		rank_texts(sorting->call, order);
	else
		weigh(sorting, take_number);
	if (sorting->has_bad_number)
		return false;
	order_by_rank(sorting->call, order);
	for (size_t i = order->first; order->stable && i < order->end; i++)
		order->places[i].item = ((const struct weighed *)order->places[i].item)->item;
	return true;
}

/* Patterns may name one large value for every element, so the result has no bound. */
static void keep(struct sorting *sorting, struct span value)
{
	size_t before = sorting->kept_bytes;

	sorting->kept_bytes += value.len + sizeof(uint64_t);
	if (call_failed(sorting->call) ||
	    (sorting->kept_bytes / MIB != before / MIB &&
	     !room_check_arguments(sorting->call, sorting->kept_bytes)))
		return;
	list_push(&sorting->result, LIST_RIGHT, value, list_limit(sorting->call));
}

static void output(void *context, const struct span *value)
{
	struct sorting *sorting = context;

	if (sorting->request.store)
		keep(sorting, value ? *value : SPAN(""));
	else if (!value)
		reply_null(sorting->call);
	else if (value->len < LARGE_VALUE_BYTES || !reply_overflowed(sorting->call))
		reply_bulk(sorting->call, *value);
}

static void output_all(struct sorting *sorting)
{
	struct call *call = sorting->call;
	const struct pattern *gets = (const struct pattern *)sorting->request.gets.data;
	size_t get_count = sorting->request.gets.len / sizeof(*gets);
	const struct ordering *order = &sorting->order;
	bool replying = !sorting->request.store;
	char digits[INTEGER_TEXT_MAX];
	struct lookups lookups;

	if (replying)
		reply_array(call, (order->end - order->first) * MAX(get_count, 1));
	lookups_begin(&lookups, call, output, sorting);
	for (size_t i = order->first; i < order->end; i++) {
		struct span text = text_at(sorting, i, order->end, digits);

		if (!get_count)
			output(sorting, &text);
		else if (replying ? reply_overflowed(call) : call_failed(call))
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
	call_store(call, &key, &sorting->result, EVENT_LIST, "sortstore");
	if (call_wants_effects(call) && key.entry && sorting->request.opens_keys)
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
	if (entry && !room_check(call, bytes_needed(request, entry)))
		return;
	if (entry)
		list_items(sorting, entry);
	if (entry && !request->unsorted && !put_in_order(sorting)) {
		reply_error(call, "ERR One or more scores can't be converted into double");
		return;
	}
	output_all(sorting);
	if (request->store && !call_failed(call))
		store(sorting);
	else if (sorting->result.entry)
		key_delete(&sorting->result);
}

static void sort(struct call *call)
{
	struct sorting sorting = { call };

	if (sort_request_parse(call, &sorting.request) &&
	    (!sorting.request.opens_keys || call_enter_open_mode(call)))
		run(&sorting);
	buffer_free(&sorting.request.gets);
	mem_free(sorting.weighed);
	mem_free(sorting.order.places);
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
