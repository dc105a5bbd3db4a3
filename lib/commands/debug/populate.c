/* DEBUG POPULATE: fills a database with numbered strings. */
#include <unistd.h>

#include "commands/debug/debug.h"

#define BATCH_KEYS 32
#define KEY_OVERHEAD_BYTES 32

struct population {
	struct call *call;
	struct buffer name;  /* the prefix and its colon, with room for a number */
	int64_t value_bytes; /* 0 leaves each value as long as its text */
};

static struct span name_of(const struct population *population, int64_t number)
{
	char *name = population->name.data;

	return (struct span){ name, integer_write(name + population->name.len, number) - name };
}

static void create(const struct population *population, int64_t number)
{
	struct call *call = population->call;
	struct key key;

	call_open_named(call, &key, call->db, name_of(population, number),
			OPEN_WRITE | OPEN_NO_TOUCH);
	if (key.entry)
		return;

	char text[sizeof("value:") + INTEGER_TEXT_MAX];
	size_t text_len = integer_write(span_copy(text, SPAN("value:")), number) - text;
	size_t len = population->value_bytes ? (size_t)population->value_bytes : text_len;
	char *value = key_new_string(&key, len, EXPIRY_NONE);

	text_len = MIN(text_len, len);
	memset(span_copy(value, (struct span){ text, text_len }), 0, len - text_len);
	call_changed(call, &key, EVENT_STRING, NULL);
	CALL_EFFECT(call, SPAN("SET"), key.name, entry_value(key.entry));
}

static void create_batch(const struct population *population, int64_t first, int64_t count)
{
	struct call *call = population->call;
	const struct shelf *shelves = keyspace_database(call->node->keyspace, call->db)->shelves;
	uint64_t hashes[BATCH_KEYS];

	for (int64_t i = 0; i < count; i++) {
		hashes[i] = hash_key(name_of(population, first + i));
		prefetch_line(&shelves[hash_slot(hashes[i])]);
	}
	for (int64_t i = 0; i < count; i++)
		table_prefetch_bucket(&shelves[hash_slot(hashes[i])].table, hashes[i]);
	for (int64_t i = 0; i < count; i++)
		create(population, first + i);
}

static bool fits_in_machine(int64_t count, size_t key_bytes)
{
	return (size_t)count <= (size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / key_bytes;
}

static void populate(struct call *call)
{
	struct span prefix = call->argc > 3 ? call->argv[3] : SPAN("key");
	struct population population = { call };
	int64_t count;

	if (!argument_in_range(call, 2, 0, INT64_MAX, ERROR_NOT_POSITIVE, &count) ||
	    (call->argc > 4 && !argument_in_range(call, 4, 0, INT64_MAX, ERROR_NOT_POSITIVE,
						  &population.value_bytes)))
		return;
	if (!fits_in_machine(count, KEY_OVERHEAD_BYTES + prefix.len + population.value_bytes)) {
		reply_error(call, "ERR that many keys would not fit in this machine's memory");
		return;
	}
	buffer_append(&population.name, prefix);
	buffer_append(&population.name, SPAN(":"));
	buffer_reserve(&population.name, INTEGER_TEXT_MAX);
	for (int64_t first = 0; first < count; first += BATCH_KEYS) {
		create_batch(&population, first, MIN(count - first, BATCH_KEYS));
		call_keep_alive(call);
	}
	buffer_free(&population.name);
	reply_ok(call);
}

const struct debug_action populate_actions[] = {
	{ "populate", populate, .least = 1, .most = 3, .mode = CMD_WHOLE_NODE,
	  .syntax = "count [prefix [size]]",
	  .summary = "Sets key:0 to value:0 and so on, where absent. Values are cut or padded to "
		     "the size." },
	{ 0 },
};
