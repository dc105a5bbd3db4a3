/* Inside lib/config: a declared setting, and the place where its value lives. */
#pragma once

#include "config/config.h"

struct config_entry {
	TAILQ_ENTRY(config_entry) link;
	const struct setting *row;
	void *field;
	struct buffer initial; /* the default, formatted */
	bool foreign;	       /* no feature declared it, and its value is in `own` */
	bool included;	       /* an included file sets it */
	union {
		bool flag;
		int choice;
		int64_t number;
		char *text;
	} own;
};

struct config {
	TAILQ_HEAD(, config_entry) entries;
	void *context;
	char *path;
};

/* Redis's settings that no feature has to declare. */
extern const struct setting config_foreign_rows[];

struct config_entry *config_entry_find(const struct config *config, struct span name);

/* Takes the words that follow the name in a file. */
int config_entry_read(struct config_entry *entry, const struct span *words, uint32_t count,
		      struct buffer *error);
/* Takes a value as CONFIG SET gives it. */
int config_entry_parse(struct config_entry *entry, struct span value, struct buffer *error);
void config_entry_format(const struct config_entry *entry, struct buffer *out);
bool config_entry_equals(const struct config_entry *entry, const struct buffer *formatted);
void config_entry_reset(struct config_entry *entry);
void config_entry_release(struct config_entry *entry);

static inline int64_t setting_max(const struct setting *row)
{
	return row->max ? row->max : INT64_MAX;
}

static inline bool setting_takes_many_words(const struct setting *row)
{
	return row->kind == SETTING_KIND_CUSTOM && !(row->flags & SETTING_ONE_WORD);
}
