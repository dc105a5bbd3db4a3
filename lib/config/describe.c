/* The settings reference, in Markdown. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "config/entry.h"

static int by_name(const void *a, const void *b)
{
	return strcmp((*(const struct config_entry *const *)a)->row->name,
		      (*(const struct config_entry *const *)b)->row->name);
}

static void describe_names(const struct setting *row, struct buffer *out)
{
	buffer_printf(out, "`%s`", row->name);
	if (row->alias)
		buffer_printf(out, " or `%s`", row->alias);
}

static void describe_default(const struct config_entry *entry, struct buffer *out)
{
	if (entry->row->initial_text)
		buffer_printf(out, "`%s`", entry->row->initial_text);
	else if (entry->initial.len)
		buffer_printf(out, "`%.*s`", SPAN_ARGS(buffer_span(&entry->initial), KIB));
}

static void describe_values(const struct setting *row, struct buffer *out)
{
	if (row->kind == SETTING_KIND_ENUM) {
		for (int i = 0; row->choices[i]; i++)
			buffer_printf(out, "%s`%s`", i ? ", " : " One of ", row->choices[i]);
		buffer_printf(out, ".");
	} else if (row->kind == SETTING_KIND_INT && setting_max(row) < INT_MAX) {
		buffer_printf(out, " From %" PRId64 " to %" PRId64 ".", row->min, row->max);
	}
	if (row->kind == SETTING_KIND_REPEATED)
		buffer_printf(out, " May be repeated.");
	if (row->flags & SETTING_STARTUP_ONLY)
		buffer_printf(out, " Start-up only.");
	if (row->flags & SETTING_PROTECTED)
		buffer_printf(out, " Protected.");
}

static void describe_declared(const struct config_entry *entry, struct buffer *out)
{
	if (entry->foreign)
		return;
	buffer_printf(out, "| ");
	describe_names(entry->row, out);
	buffer_printf(out, " | ");
	describe_default(entry, out);
	buffer_printf(out, " | %s.", entry->row->help);
	describe_values(entry->row, out);
	buffer_printf(out, " |\n");
}

static bool is_refused(const struct setting *row)
{
	return row->kind == SETTING_KIND_REPEATED || (row->flags & SETTING_FIXED);
}

static void describe_refused(const struct config_entry *entry, struct buffer *out)
{
	if (!entry->foreign || !is_refused(entry->row))
		return;
	buffer_printf(out, "| ");
	describe_names(entry->row, out);
	if (entry->row->kind == SETTING_KIND_REPEATED) {
		buffer_printf(out, " | none |\n");
		return;
	}
	buffer_printf(out, " | `");
	config_append_word(out, buffer_span(&entry->initial));
	buffer_printf(out, "` |\n");
}

static void describe_inert(const struct config_entry *entry, struct buffer *out)
{
	if (!entry->foreign || is_refused(entry->row))
		return;
	buffer_printf(out, "- ");
	describe_names(entry->row, out);
	buffer_printf(out, "\n");
}

void config_describe(const struct config *config, struct buffer *out)
{
	struct config_entry *entry;
	static const struct {
		const char *heading;
		void (*describe)(const struct config_entry *entry, struct buffer *out);
	} parts[] = {
		{ "## Settings\n\n| Name | Default | Meaning |\n|---|---|---|\n",
		  describe_declared },
		{ "\n## Refused\n\nAny other value of these asks for something that Shrike does "
		  "not "
		  "do, and is an error.\n\n| Name | Accepted value |\n|---|---|\n",
		  describe_refused },
		{ "\n## Accepted with no effect\n\nThese tune Redis's internals, or a feature that "
		  "is off. They are checked, and CONFIG GET shows them.\n\n",
		  describe_inert },
	};
	size_t count = 0;

	TAILQ_FOREACH(entry, &config->entries, link)
		count++;
	const struct config_entry **sorted = mem_alloc(count * sizeof(*sorted)), **next = sorted;

	TAILQ_FOREACH(entry, &config->entries, link)
		*next++ = entry;
	qsort(sorted, count, sizeof(*sorted), by_name);
	for (size_t part = 0; part < COUNT_OF(parts); part++) {
		buffer_printf(out, "%s", parts[part].heading);
		for (size_t i = 0; i < count; i++)
			parts[part].describe(sorted[i], out);
	}
	mem_free(sorted);
}
