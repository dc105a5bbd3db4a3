/* The list of declared settings, and looking them up. */
#include "config/entry.h"

static void entry_add(struct config *config, const struct setting *row, void *owner)
{
	struct config_entry *entry = mem_zalloc(sizeof(*entry));

	entry->row = row;
	entry->foreign = !owner;
	entry->field = owner ? (char *)owner + row->offset : (void *)&entry->own;
	if (row->kind == SETTING_KIND_TEXT)
		*(char **)entry->field = NULL;
	config_entry_reset(entry);
	if (row->kind != SETTING_KIND_REPEATED)
		config_entry_format(entry, &entry->initial);
	TAILQ_INSERT_TAIL(&config->entries, entry, link);
}

static void entry_free(struct config_entry *entry)
{
	config_entry_release(entry);
	buffer_free(&entry->initial);
	mem_free(entry);
}

struct config *config_create(void *context)
{
	struct config *config = mem_zalloc(sizeof(*config));

	TAILQ_INIT(&config->entries);
	config->context = context;
	for (const struct setting *row = config_foreign_rows; row->name; row++)
		entry_add(config, row, NULL);
	return config;
}

void config_destroy(struct config *config)
{
	for (struct config_entry *entry = TAILQ_FIRST(&config->entries), *next; entry;
	     entry = next) {
		next = TAILQ_NEXT(entry, link);
		entry_free(entry);
	}
	mem_free(config->path);
	mem_free(config);
}

static void check_unused(const struct config *config, const char *name)
{
	const struct config_entry *entry = name ? config_entry_find(config, span_of(name)) : NULL;

	if (entry)
		panic("the setting %s is declared twice%s", name,
		      entry->foreign ? "; delete its row in lib/config/foreign.c" : "");
}

void config_add(struct config *config, const struct setting *rows, void *owner)
{
	ASSERT(owner);
	for (const struct setting *row = rows; row->name; row++) {
		check_unused(config, row->name);
		check_unused(config, row->alias);
		entry_add(config, row, owner);
	}
}

struct config_entry *config_entry_find(const struct config *config, struct span name)
{
	struct config_entry *entry;

	TAILQ_FOREACH(entry, &config->entries, link) {
		const struct setting *row = entry->row;

		if (span_is(name, row->name) || (row->alias && span_is(name, row->alias)))
			return entry;
	}
	return NULL;
}

const struct setting *config_find(const struct config *config, struct span name)
{
	const struct config_entry *entry = config_entry_find(config, name);

	return entry ? entry->row : NULL;
}

int config_get(const struct config *config, struct span name, struct buffer *value)
{
	const struct config_entry *entry = config_entry_find(config, name);

	if (!entry)
		return -ENOENT;
	config_entry_format(entry, value);
	return 0;
}

const char *config_path(const struct config *config)
{
	return config->path ? config->path : "";
}

/* The name to answer with, which for an exact match is spelled as it was asked; or no span. */
static struct span match_name(const char *name, bool hidden, const struct span *patterns,
			      uint32_t count)
{
	for (uint32_t i = 0; name && i < count; i++) {
		if (span_is(patterns[i], name))
			return patterns[i];
		if (!hidden && glob_match_nocase(patterns[i], span_of(name)))
			return span_of(name);
	}
	return (struct span){ 0 };
}

size_t config_match(const struct config *config, const struct span *patterns, uint32_t count,
		    config_visitor *visit, void *context)
{
	struct config_entry *entry;
	struct buffer value = { 0 };
	size_t matches = 0;

	TAILQ_FOREACH(entry, &config->entries, link) {
		const struct setting *row = entry->row;
		const char *names[] = { row->name, row->alias };

		for (size_t i = 0; i < COUNT_OF(names) && row->kind != SETTING_KIND_REPEATED; i++) {
			struct span name =
				match_name(names[i], row->flags & SETTING_HIDDEN, patterns, count);

			if (!name.data)
				continue;
			matches++;
			if (!visit)
				continue;
			value.len = 0;
			config_entry_format(entry, &value);
			visit(context, name, buffer_span(&value));
		}
	}
	buffer_free(&value);
	return matches;
}
