#include "commands/sort/pattern.h"

#include "types/hash/hash.h"

#define NAMES_BYTES_MAX (64 * KIB)

struct pattern pattern_parse(struct span text)
{
	const char *star = text.len ? memchr(text.data, '*', text.len) : NULL;

	if (!star)
		return (struct pattern){ span_is(text, "#") ? PATTERN_ELEMENT : PATTERN_NOTHING };

	struct pattern pattern = { PATTERN_KEY,
				   { text.data, star - text.data },
				   span_skip(text, star + 1 - text.data) };
	const char *arrow = memmem(pattern.suffix.data, pattern.suffix.len, "->", 2);

	if (arrow && arrow + 2 < text.data + text.len) {
		pattern.suffix.len = arrow - pattern.suffix.data;
		pattern.field = span_skip(text, arrow + 2 - text.data);
	}
	return pattern;
}

void lookups_begin(struct lookups *lookups, struct call *call, lookup_fn *found, void *context)
{
	lookups->call = call;
	lookups->found = found;
	lookups->context = context;
	lookups->names = (struct buffer){ 0 };
	lookups->count = 0;
}

static void look_up(struct lookups *lookups, const struct lookup *lookup, struct span name)
{
	const struct pattern *pattern = lookup->pattern;
	struct call *call = lookups->call;
	enum type type = pattern->field.len ? TYPE_HASH : TYPE_STRING;
	struct member member;
	struct key key;

	call_open_hashed(call, &key, call->db, name, lookup->hash, OPEN_READ);

	bool found = key.entry && key.entry->type == type;

	if (found && type == TYPE_HASH)
		found = hash_get(key.entry, pattern->field, call->now_ms, &member);
	else if (found)
		member.value = entry_value(key.entry);
	lookups->found(lookups->context, found ? &member.value : NULL);
}

/* Not as each name is written: reading back bytes that were just stored in parts stalls. */
static void hash_names(struct lookups *lookups)
{
	size_t name_at = 0;

	for (size_t i = 0; i < lookups->count; name_at = lookups->waiting[i++].name_end)
		if (lookups->waiting[i].pattern->kind == PATTERN_KEY)
			lookups->waiting[i].hash =
				hash_key((struct span){ lookups->names.data + name_at,
							lookups->waiting[i].name_end - name_at });
}

/* Also takes their slots. */
static void prefetch_keys(const struct lookups *lookups)
{
	struct call *call = lookups->call;
	const struct shelf *shelves = keyspace_database(call->node->keyspace, call->db)->shelves;

	for (unsigned step = 0; step < 3; step++) {
		for (size_t i = 0; i < lookups->count; i++) {
			uint64_t hash = lookups->waiting[i].hash;
			const struct table *table = &shelves[hash_slot(hash)].table;

			if (lookups->waiting[i].pattern->kind != PATTERN_KEY)
				continue;
			if (step == 0)
				prefetch_line(table);
			else if (step == 1 && call_take(call, hash_slot(hash)))
				table_prefetch_bucket(table, hash);
			else
				table_prefetch_item(table, hash, 1, &(bool){ false });
		}
	}
}

static void flush(struct lookups *lookups)
{
	size_t name_at = 0;

	hash_names(lookups);
	prefetch_keys(lookups);
	for (size_t i = 0; i < lookups->count; i++) {
		const struct lookup *lookup = &lookups->waiting[i];
		enum pattern_kind kind = lookup->pattern->kind;
		struct span name = { lookups->names.data + name_at, lookup->name_end - name_at };

		if (kind == PATTERN_KEY)
			look_up(lookups, lookup, name);
		else
			lookups->found(lookups->context, kind == PATTERN_ELEMENT ? &name : NULL);
		name_at = lookup->name_end;
	}
	lookups->count = 0;
	lookups->names.len = 0;
}

void lookups_add(struct lookups *lookups, const struct pattern *pattern, struct span element)
{
	struct buffer *names = &lookups->names;
	char *name = buffer_extend(names, pattern->prefix.len + element.len + pattern->suffix.len);

	span_copy(span_copy(span_copy(name, pattern->prefix), element), pattern->suffix);
	lookups->waiting[lookups->count++] = (struct lookup){ pattern, names->len };
	if (lookups->count == LOOKUPS_MAX || names->len > NAMES_BYTES_MAX) {
		flush(lookups);
		call_keep_alive(lookups->call);
	}
}

void lookups_end(struct lookups *lookups)
{
	if (lookups->count)
		flush(lookups);
	buffer_free(&lookups->names);
}
