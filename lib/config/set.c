/* CONFIG SET: several settings change together, or none does. */
#include "config/entry.h"

#define NAME_SHOWN_MAX 128

struct change {
	struct config_entry *entry;
	struct span value;
	struct buffer before;
	bool differs;
};

struct changes {
	struct change *list;
	size_t count;
	struct span culprit; /* the name that a failure is blamed on */
	struct buffer reason;
};

static int admit(struct changes *changes, struct config_entry *entry, bool trusted)
{
	if (entry->row->flags & SETTING_STARTUP_ONLY)
		return config_refuse(&changes->reason, "can't set immutable config");
	if ((entry->row->flags & SETTING_PROTECTED) && !trusted)
		return config_refuse(&changes->reason, "can't set protected config");
	for (size_t i = 0; i < changes->count; i++)
		if (changes->list[i].entry == entry)
			return config_refuse(&changes->reason, "duplicate parameter");
	return 0;
}

static int collect(struct changes *changes, const struct config *config, const struct span *words,
		   uint32_t count, bool trusted)
{
	for (uint32_t i = 0; i + 1 < count; i += 2) {
		struct config_entry *entry = config_entry_find(config, words[i]);

		changes->culprit = words[i];
		if (!entry || entry->row->kind == SETTING_KIND_REPEATED)
			return -ENOENT;
		if (admit(changes, entry, trusted))
			return -EINVAL;
		changes->list =
			mem_realloc(changes->list, (changes->count + 1) * sizeof(*changes->list));

		struct change *change = &changes->list[changes->count++];

		*change = (struct change){ entry, words[i + 1] };
		config_entry_format(entry, &change->before);
	}
	return 0;
}

static int store(struct changes *changes)
{
	for (size_t i = 0; i < changes->count; i++) {
		struct change *change = &changes->list[i];

		changes->culprit = span_of(change->entry->row->name);
		if (config_entry_parse(change->entry, change->value, &changes->reason))
			return -EINVAL;
		change->differs = !config_entry_equals(change->entry, &change->before);
	}
	return 0;
}

/* Settings that share an `apply` get one call between them. */
static bool needs_apply(const struct changes *changes, size_t index)
{
	const struct change *change = &changes->list[index];

	for (const struct change *earlier = changes->list; earlier < change; earlier++)
		if (earlier->differs && earlier->entry->row->apply == change->entry->row->apply)
			return false;
	return change->differs && change->entry->row->apply;
}

static int apply(struct changes *changes, void *context)
{
	for (size_t i = 0; i < changes->count; i++) {
		const struct setting *row = changes->list[i].entry->row;

		changes->culprit = span_of(row->name);
		if (needs_apply(changes, i) && row->apply(context, &changes->reason))
			return -EINVAL;
	}
	return 0;
}

static void restore(const struct changes *changes, bool applied, void *context)
{
	struct buffer reason = { 0 };

	for (size_t i = 0; i < changes->count; i++) {
		const struct change *change = &changes->list[i];

		if (change->differs)
			config_entry_parse(change->entry, buffer_span(&change->before), &reason);
	}
	for (size_t i = 0; applied && i < changes->count; i++)
		if (needs_apply(changes, i))
			changes->list[i].entry->row->apply(context, &reason);
	if (reason.len)
		logger_print(LOGGER_WARNING, "Could not undo a failed CONFIG SET: %.*s",
			     SPAN_ARGS(buffer_span(&reason), KIB));
	buffer_free(&reason);
}

/* Words the outcome, and frees the changes. */
static int conclude(struct changes *changes, int status, struct buffer *error)
{
	if (status == -ENOENT)
		buffer_printf(error,
			      "Unknown option or number of arguments for CONFIG SET - '%.*s'",
			      SPAN_ARGS(changes->culprit, NAME_SHOWN_MAX));
	else if (status)
		buffer_printf(error,
			      "CONFIG SET failed (possibly related to argument '%.*s') - %.*s",
			      SPAN_ARGS(changes->culprit, NAME_SHOWN_MAX),
			      SPAN_ARGS(buffer_span(&changes->reason), KIB));

	for (size_t i = 0; i < changes->count; i++)
		buffer_free(&changes->list[i].before);
	mem_free(changes->list);
	buffer_free(&changes->reason);
	return status;
}

int config_set(struct config *config, const struct span *words, uint32_t count, bool trusted,
	       struct buffer *error)
{
	struct changes changes = { 0 };
	int status = collect(&changes, config, words, count, trusted);

	if (!status)
		status = store(&changes);
	bool stored = !status;

	if (stored)
		status = apply(&changes, config->context);
	if (status)
		restore(&changes, stored, config->context);
	return conclude(&changes, status, error);
}

/* Settings with a loader */

struct config_load {
	struct config *config;
	const struct setting *row; /* the first with a loader */
	void *job;
	struct buffer values; /* of all the loader's settings, as the job has them */
	struct buffer reason;
	int status;
	bool trusted;
	uint32_t count;
	struct span words[]; /* and then their bytes */
};

static const struct config_entry *first_with_loader(const struct changes *changes)
{
	for (size_t i = 0; i < changes->count; i++)
		if (changes->list[i].entry->row->loader)
			return changes->list[i].entry;
	return NULL;
}

/*
 * Stores the values for a moment, to note those of the loader and, if `job` is given, to plan it.
 * Returns the first setting with a loader; NULL if there is none, or on a mistake.
 */
static const struct setting *rehearse(struct config *config, const struct span *words,
				      uint32_t count, bool trusted, struct buffer *values,
				      void **job)
{
	struct changes changes = { 0 };
	const struct config_entry *entry, *first = NULL;

	if (!collect(&changes, config, words, count, trusted))
		first = first_with_loader(&changes);
	if (first && store(&changes))
		first = NULL;
	if (first && job)
		*job = first->row->loader->plan((char *)first->field - first->row->offset);
	TAILQ_FOREACH(entry, &config->entries, link) {
		if (first && entry->row->loader) {
			config_entry_format(entry, values);
			buffer_append(values, SPAN("\0"));
		}
	}
	restore(&changes, false, config->context);
	conclude(&changes, 0, NULL);
	return first ? first->row : NULL;
}

struct config_load *config_plan_load(struct config *config, const struct span *words,
				     uint32_t count, bool trusted)
{
	struct config_load planned = { config, .trusted = trusted, .count = count };
	size_t bytes = sizeof(planned) + count * sizeof(*words);

	planned.row = rehearse(config, words, count, trusted, &planned.values, &planned.job);
	if (!planned.row)
		return NULL;
	for (uint32_t i = 0; i < count; i++)
		bytes += words[i].len;

	struct config_load *load = mem_alloc(bytes);
	char *text = (char *)(load->words + count);

	*load = planned;
	for (uint32_t i = 0; i < count; i++) {
		load->words[i] = (struct span){ text, words[i].len };
		text = span_copy(text, words[i]);
	}
	return load;
}

void config_run_load(struct config_load *load)
{
	load->status = load->row->loader->load(load->job, &load->reason);
}

static bool is_overtaken(const struct config_load *load)
{
	struct buffer values = { 0 };

	rehearse(load->config, load->words, load->count, load->trusted, &values, NULL);

	bool differs = !span_equal(buffer_span(&values), buffer_span(&load->values));

	buffer_free(&values);
	return differs;
}

int config_finish_load(struct config_load *load, struct buffer *error)
{
	int status = load->status;

	if (!status && is_overtaken(load))
		status = config_refuse(&load->reason,
				       "another client changed a related setting; try again");
	if (status)
		conclude(&(struct changes){ .culprit = span_of(load->row->name),
					    .reason = load->reason },
			 -EINVAL, error);
	else
		status = config_set(load->config, load->words, load->count, load->trusted, error);
	if (!status)
		load->row->loader->install(load->job);
	load->row->loader->release(load->job);
	buffer_free(&load->values);
	mem_free(load);
	return status;
}
