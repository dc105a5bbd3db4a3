/* What a script declares about itself, in its first line or to redis.register_function(). */
#pragma once

#include "base/base.h"

enum script_flag {
	SCRIPT_NO_WRITES = 1 << 0,
	SCRIPT_ALLOW_OOM = 1 << 1,
	SCRIPT_ALLOW_STALE = 1 << 2,
	SCRIPT_NO_CLUSTER = 1 << 3,
	SCRIPT_ALLOW_CROSS_SLOT = 1 << 4,
	/* The rest have no name. */
	SCRIPT_UNDECLARED = 1 << 5, /* no "#!" line: each command is judged as it comes */
	SCRIPT_CONFINED = 1 << 6,   /* it can reach no key but those in KEYS */
};

#define SCRIPT_FLAG_NAME_COUNT 5
/* Of a bad argument, in an error reply. */
#define QUOTED_BYTES_MAX (4 * KIB)

extern const char *const script_flag_names[SCRIPT_FLAG_NAME_COUNT];

/* In any case; 0 if there is none. */
unsigned script_flag_named(struct span name);

/* The source without its "#!" line, if it has one. Line numbers stay as they were. */
struct span shebang_skip(struct span source);

/* Each returns false, with the text of an error reply, if the first line is wrong. */
bool shebang_read_script(struct span source, unsigned *flags, struct buffer *error);
bool shebang_read_library(struct span source, struct buffer *name, struct buffer *error);

bool name_is_valid(struct span name);

#define ERROR_BAD_NAME                                                                           \
	"ERR Library names can only contain letters, numbers, or underscores(_) and must be at " \
	"least one character long"
