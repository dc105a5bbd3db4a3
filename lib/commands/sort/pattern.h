/* SORT's BY and GET patterns, which name a string or a hash's field after each element. */
#pragma once

#include "dispatch/dispatch.h"

#define LOOKUPS_MAX 32

enum pattern_kind {
	PATTERN_NOTHING, /* it has no asterisk */
	PATTERN_ELEMENT, /* "#" */
	PATTERN_KEY,
};

/* prefix*suffix, or prefix*suffix->field */
struct pattern {
	enum pattern_kind kind;
	struct span prefix, suffix, field;
};

struct pattern pattern_parse(struct span text);

/*
 * `value` is NULL if there is none. What a key holds lasts until the command ends, if it is longer
 * than INTEGER_TEXT_MAX; anything else only for this call.
 */
typedef void lookup_fn(void *context, const struct span *value);

/* Lookups that wait to be made together, so that their cache misses overlap. */
struct lookups {
	struct call *call; /* in open mode if any pattern is a PATTERN_KEY */
	lookup_fn *found;  /* called for each, in order */
	void *context;
	struct buffer names; /* of the keys; for PATTERN_ELEMENT, the element */
	size_t count;
	struct lookup {
		const struct pattern *pattern;
		size_t name_end;
		uint64_t hash;
	} waiting[LOOKUPS_MAX];
};

void lookups_begin(struct lookups *lookups, struct call *call, lookup_fn *found, void *context);
/* The pattern lasts until lookups_end(). */
void lookups_add(struct lookups *lookups, const struct pattern *pattern, struct span element);
void lookups_end(struct lookups *lookups);
