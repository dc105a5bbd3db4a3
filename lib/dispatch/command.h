/* A command's row. Dispatch, locking, ACLs, COMMAND and the reference page all read it. */
#pragma once

#include "base/base.h"

struct call;

enum command_flag {
	/* Redis's flags, in the order in which COMMAND INFO lists them. */
	CMD_WRITE = 1 << 0,
	CMD_READ = 1 << 1,
	CMD_DENY_OOM = 1 << 2,
	CMD_ADMIN = 1 << 3,
	CMD_PUBSUB = 1 << 4,
	CMD_NO_SCRIPT = 1 << 5,
	CMD_BLOCKING = 1 << 6,
	CMD_LOADING = 1 << 7,
	CMD_STALE = 1 << 8,
	CMD_SKIP_MONITOR = 1 << 9,
	CMD_SKIP_SLOWLOG = 1 << 10,
	CMD_ASKING = 1 << 11,
	CMD_FAST = 1 << 12,
	CMD_NO_AUTH = 1 << 13,
	CMD_NO_MANDATORY_KEYS = 1 << 14,
	CMD_NO_ASYNC_LOADING = 1 << 15,
	CMD_NO_MULTI = 1 << 16,
	CMD_ALLOW_BUSY = 1 << 17, /* may run beside a busy script, if it has no keys */
	CMD_MAY_REPLICATE = 1 << 18,
	CMD_SCRIPT_WRITES = 1 << 19, /* from `more_flags`: a script's own flags say that it does */

	/* Lock modes beyond the declared keys. Each includes those before it. */
	CMD_OPEN = 1 << 24,	  /* may open any key, or take any slot, as it goes */
	CMD_WHOLE_NODE = 1 << 25, /* no other command runs, so it needs no slot */
	CMD_FREEZE =
		1 << 26, /* other lcores stand still: it may change settings and visit sessions */
};

#define CMD_NEEDS_TOKEN (CMD_OPEN | CMD_WHOLE_NODE | CMD_FREEZE)

/* ACL categories, in Redis's order. Those that follow from a row's flags are added for it. */
// clang-format off
#define COMMAND_CATEGORIES(X) \
	X(KEYSPACE, keyspace) X(READ, read) X(WRITE, write) X(SET, set) X(SORTEDSET, sortedset) \
	X(LIST, list) X(HASH, hash) X(STRING, string) X(ARRAY, array) X(BITMAP, bitmap) \
	X(HYPERLOGLOG, hyperloglog) X(GEO, geo) X(STREAM, stream) X(PUBSUB, pubsub) \
	X(ADMIN, admin) X(FAST, fast) X(SLOW, slow) X(BLOCKING, blocking) \
	X(DANGEROUS, dangerous) X(CONNECTION, connection) X(TRANSACTION, transaction) \
	X(SCRIPTING, scripting)
// clang-format on

#define CATEGORY_INDEX(upper, lower) CATEGORY_INDEX_##upper,
#define CATEGORY_BIT(upper, lower) ACL_##upper = 1 << CATEGORY_INDEX_##upper,
enum {
	COMMAND_CATEGORIES(CATEGORY_INDEX) CATEGORY_COUNT
};
enum command_category {
	COMMAND_CATEGORIES(CATEGORY_BIT)
};

extern const char *const category_names[CATEGORY_COUNT];

/* Redis's key flags, in the order in which COMMAND INFO lists them. */
enum key_flag {
	KEY_RO = 1 << 0,
	KEY_RW = 1 << 1,
	KEY_OW = 1 << 2,
	KEY_RM = 1 << 3,
	KEY_ACCESS = 1 << 4,
	KEY_UPDATE = 1 << 5,
	KEY_INSERT = 1 << 6,
	KEY_DELETE = 1 << 7,
	KEY_NOT_KEY = 1 << 8, /* a channel: its slot is taken, but it names no value */
	KEY_INCOMPLETE = 1 << 9,
	KEY_VARIABLE_FLAGS = 1 << 10,
};

/* Where some of a command's keys are, in the terms of Redis's key specifications. */
struct key_spec {
	uint16_t flags;	     /* 0 in an unused spec */
	int8_t first;	     /* the first key, or count, or where the search for `keyword` starts */
	int8_t last;	     /* from the first key; or from the end when negative, -1 the last */
	uint8_t step;	     /* 0 when only `find_keys` knows */
	uint8_t limit;	     /* 2: the keys are the first half of the remaining arguments */
	bool counted;	     /* `first` holds the number of keys, which follow it */
	const char *keyword; /* in upper case; the keys follow it */
};

#define KEY_AT(index, key_flags) KEY_RANGE(index, 0, 1, key_flags)
#define KEY_RANGE(from, to, by, key_flags)                                        \
	{                                                                         \
		.flags = (key_flags), .first = (from), .last = (to), .step = (by) \
	}
#define KEY_COUNTED(index, by, key_flags)                                             \
	{                                                                             \
		.flags = (key_flags), .first = (index), .step = (by), .counted = true \
	}
#define KEY_AFTER(word, from, to, share, key_flags)                                               \
	{                                                                                         \
		.flags = (key_flags), .first = (from), .last = (to), .step = 1, .limit = (share), \
		.keyword = (word)                                                                 \
	}
#define KEY_UNKNOWN(key_flags)       \
	{                            \
		.flags = (key_flags) \
	}

#define COMMAND_KEY_SPECS_MAX 3

typedef void key_visit_fn(void *context, uint32_t argument, unsigned key_flags);

struct command {
	const char *name; /* in lower case; "client|list" is a subcommand of the row "client" */
	void (*handler)(struct call *call); /* NULL in a row that only groups subcommands */
	int arity;			    /* with the name; -n means at least n */
	uint32_t flags;
	uint32_t categories;
	struct key_spec keys[COMMAND_KEY_SPECS_MAX];
	/* Overrides `keys` where they cannot tell the positions or flags. Arity has been checked.
	 */
	void (*find_keys)(const struct span *argv, uint32_t argc, key_visit_fn *visit,
			  void *context);
	/*
	 * A further step of the burst's prefetch, for a value that is an object. It is called with
	 * the first key's entry, under its slot, for `round` 0, 1 ... while it returns true; other
	 * requests run their rounds in between. It must check the type, and may only read and
	 * prefetch.
	 */
	bool (*prefetch)(const void *entry, const struct span *argv, uint32_t argc, unsigned round);
	/* Flags that depend on the request, such as whether a script may write. */
	uint32_t (*more_flags)(const struct call *call);
	const char *syntax;  /* the arguments: "key value [NX | XX]" */
	const char *summary; /* one sentence */
	const char *tips;    /* for cluster clients, separated by spaces */

	/* Filled in by the command table. */
	uint32_t id; /* its index there */
	const char *group;
	const struct command *parent;
	const struct command *subcommands; /* adjacent, in order of name */
	uint32_t subcommand_count;
	bool one_key; /* its only key is argument 1 */
};

struct command_name;

/* Every row, top-level commands first, each part in order of name. It never changes once built. */
struct command_table {
	struct command *commands;
	uint32_t count, top_level_count;
	struct command_name *index;
	struct buffer renames; /* see rename.h */
};

/* `rows` ends with a zeroed row. */
void command_table_add(struct command_table *table, const struct command *rows, const char *group);
void command_table_build(struct command_table *table);
void command_table_free(struct command_table *table);

/* By full name, in any case: "get" or "client|list". NULL if there is none. */
const struct command *command_named(const struct command_table *table, struct span name);

/* The command or subcommand that a request calls; NULL if it is unknown. Arity is not checked. */
const struct command *command_find(const struct command_table *table, const struct span *argv,
				   uint32_t argc);

static inline bool command_takes(const struct command *command, uint32_t argc)
{
	return command->arity > 0 ? argc == (uint32_t)command->arity
				  : argc >= (uint32_t)-command->arity;
}

/*
 * Visits each key of a request whose arity is right. Returns false if a count of keys is wrong;
 * then the handler must reply with an error before it opens any of those keys.
 */
bool command_keys(const struct command *command, const struct span *argv, uint32_t argc,
		  key_visit_fn *visit, void *context);
