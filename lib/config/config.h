/*
 * Settings. Each is one const row that points into its owner's struct; the file, the flags,
 * CONFIG GET, SET and REWRITE and the reference page all read that row:
 *
 *	#define SETTINGS_OWNER struct limits
 *	static const struct setting rows[] = {
 *		SETTING_INT("maxclients", clients_max, .min = 1, .initial = 10000, .help = "..."),
 *		{ 0 },
 *	};
 *
 * Nothing here locks. Values change at start-up, and later only while no other command runs, so
 * commands read their fields directly. Any other thread takes its own copy in `apply`.
 */
#pragma once

#include "base/base.h"

enum setting_kind {
	SETTING_KIND_BOOL,
	SETTING_KIND_INT,
	SETTING_KIND_BYTES,
	SETTING_KIND_ENUM,
	SETTING_KIND_TEXT,
	SETTING_KIND_CUSTOM,
	SETTING_KIND_REPEATED,
};

enum setting_flag {
	SETTING_STARTUP_ONLY = 1 << 0,
	SETTING_SECRET = 1 << 1,    /* kept out of logs, MONITOR and the slow log */
	SETTING_PROTECTED = 1 << 2, /* CONFIG SET needs `enable-protected-configs` */
	SETTING_ONE_WORD = 1 << 3,  /* a custom value that is not split at spaces, such as a path */
	SETTING_FIXED = 1 << 4,	    /* every value but the initial one is refused */
	SETTING_HIDDEN = 1 << 5,    /* CONFIG GET shows it only when asked by its exact name */
	SETTING_BINARY = 1 << 6,    /* with SETTING_ONE_WORD: it may hold zero bytes */
};

/*
 * For settings that take effect together, after their files are read. CONFIG SET of any of them,
 * even to its present value, reads the files again, and not on an lcore. Start-up is the owner's.
 */
struct setting_loader {
	/* Copies the values out of their owner, into a new job. */
	void *(*plan)(void *owner);
	/* On a control thread. If it fails, with its reason in `error`, nothing changes. */
	int (*load)(void *job, struct buffer *error);
	/* Once the values have changed for good, and while no other command runs. */
	void (*install)(void *job);
	void (*release)(void *job);
};

struct setting {
	const char *name, *alias; /* lower case */
	const char *help;	  /* one sentence, with no full stop */
	enum setting_kind kind;
	unsigned flags;
	size_t offset;

	int64_t initial;
	int64_t min, max;	    /* a `max` of 0 means INT64_MAX */
	const char *const *choices; /* ends with NULL; the field holds an index */
	const char *initial_text;   /* NULL means "" */

	/*
	 * Stores the value, or appends the reason to `error`, returns -EINVAL and changes nothing.
	 * Each word has a terminator and lasts for the call. An empty value has no words, except
	 * with SETTING_ONE_WORD, where `count` is always 1.
	 */
	int (*parse)(void *field, const struct span *words, uint32_t count, struct buffer *error);
	/* Appends the value, as `parse` reads it back. */
	void (*format)(const void *field, struct buffer *out);
	/* Optional: frees what `parse` allocated. */
	void (*release)(void *field);

	/*
	 * Optional: runs after CONFIG SET has changed the value, but not at start-up. If it fails,
	 * with its reason in `error`, the old values return and it runs again.
	 */
	int (*apply)(void *context, struct buffer *error);
	const struct setting_loader *loader; /* optional; a config has at most one */
};

#define SETTING_ROW(row_kind, row_name, row_offset, ...)                                    \
	{                                                                                   \
		.name = (row_name), .kind = (row_kind), .offset = (row_offset), __VA_ARGS__ \
	}
/* Does not compile unless the field has this type. */
#define SETTING_FIELD(type, field) \
	_Generic(((SETTINGS_OWNER *)0)->field, type : offsetof(SETTINGS_OWNER, field))

#define SETTING_BOOL(name, field, ...) \
	SETTING_ROW(SETTING_KIND_BOOL, name, SETTING_FIELD(bool, field), __VA_ARGS__)
#define SETTING_INT(name, field, ...) \
	SETTING_ROW(SETTING_KIND_INT, name, SETTING_FIELD(int64_t, field), __VA_ARGS__)
/* An integer that may have a unit: 1k, 1kb, 1m, 1mb, 1g, 1gb. */
#define SETTING_BYTES(name, field, ...) \
	SETTING_ROW(SETTING_KIND_BYTES, name, SETTING_FIELD(int64_t, field), __VA_ARGS__)
#define SETTING_ENUM(name, field, ...) \
	SETTING_ROW(SETTING_KIND_ENUM, name, SETTING_FIELD(int, field), __VA_ARGS__)
/* Never NULL. The text belongs to the config, and is freed when it is replaced. */
#define SETTING_TEXT(name, field, ...) \
	SETTING_ROW(SETTING_KIND_TEXT, name, SETTING_FIELD(char *, field), __VA_ARGS__)
/* A field of any type, zeroed to begin with, that `parse` and `format` understand. */
#define SETTING_CUSTOM(name, field, ...) \
	SETTING_ROW(SETTING_KIND_CUSTOM, name, offsetof(SETTINGS_OWNER, field), __VA_ARGS__)
/*
 * A directive that a file may hold many times, such as `user`; CONFIG GET and SET do not know it.
 * `parse` runs for each line. `format` appends, for CONFIG REWRITE, each line's words (without the
 * name, and through config_append_word()) and a '\n'. Without `format`, the lines are left alone.
 */
#define SETTING_REPEATED(name, field, ...) \
	SETTING_ROW(SETTING_KIND_REPEATED, name, offsetof(SETTINGS_OWNER, field), __VA_ARGS__)

struct config;
struct config_draft;
struct config_load;

/* `context` is passed to every `apply`. */
struct config *config_create(void *context);
/* Frees the text and custom values too, so the owners must still exist. */
void config_destroy(struct config *config);

/* Declares rows, which end with `{ 0 }`, and stores their initial values in `owner`. */
void config_add(struct config *config, const struct setting *rows, void *owner);

/* Each of these appends one line to `error` when it fails. */

/* Reads a redis.conf, or standard input for "-". */
int config_read_file(struct config *config, const char *path, struct buffer *error);
/* Reads a command line, without the program's name: [FILE] [-] [--name value ...]. */
int config_read_arguments(struct config *config, int count, char *const *arguments,
			  struct buffer *error);

/*
 * CONFIG SET: `words` holds names and values in turn. All of them change, or none; the error is
 * the reply's text. Protected settings are refused unless `trusted`.
 */
int config_set(struct config *config, const struct span *words, uint32_t count, bool trusted,
	       struct buffer *error);

/*
 * CONFIG SET that names a setting with a loader, in three steps. The first changes nothing, and
 * returns NULL if config_set() is the one to call: there is no loader, or a mistake to report.
 */
struct config_load *config_plan_load(struct config *config, const struct span *words,
				     uint32_t count, bool trusted);
/* On any thread. */
void config_run_load(struct config_load *load);
/* As config_set(). Frees the load. */
int config_finish_load(struct config_load *load, struct buffer *error);

/* CONFIG REWRITE, in two steps. The first notes the present values, and does not use the disk. */
struct config_draft *config_draft(const struct config *config);
/*
 * On any thread: atomically brings the file up to date, keeping its comments and order, and frees
 * the draft.
 */
int config_draft_save(struct config_draft *draft, struct buffer *error);

/* The absolute path of the file that was read, or "". */
const char *config_path(const struct config *config);

/* By name or alias, in any case. NULL if there is none. */
const struct setting *config_find(const struct config *config, struct span name);

/* Appends a setting's value, or returns -ENOENT. */
int config_get(const struct config *config, struct span name, struct buffer *value);

/* CONFIG GET: counts the names and aliases that match any pattern. `visit` may be NULL. */
typedef void config_visitor(void *context, struct span name, struct span value);
size_t config_match(const struct config *config, const struct span *patterns, uint32_t count,
		    config_visitor *visit, void *context);

/* Appends every setting's default, range and help, as Markdown tables. */
void config_describe(const struct config *config, struct buffer *out);

/* For `parse` and `format` callbacks. */

/* A count of bytes with an optional unit. */
bool config_parse_bytes(struct span text, int64_t *bytes);
/* Appends a word, in quotes if it needs them. */
void config_append_word(struct buffer *out, struct span word);
/* Appends a reason to `error` and returns -EINVAL. */
int config_refuse(struct buffer *error, const char *format, ...) PRINTF_LIKE(2);

/* For other files of lines, such as the ACL file. */

/* Appends a file's bytes; NULL is standard input. */
int config_text_load(const char *path, struct buffer *text);

struct config_line {
	struct span whole;   /* with its line break */
	struct span content; /* without outer spaces or a byte order mark; empty for a comment */
};

/* Takes the first line off `text`. False when there is none left. */
bool config_text_next(struct span *text, struct config_line *line);

/* Atomically, and keeping the old file's owner and mode. A new file is private. */
int config_text_save(const char *path, struct span text);
