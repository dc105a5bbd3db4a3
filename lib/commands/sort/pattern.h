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

/* Lookups that wait to be made together, so that their cache misses overlap. */
struct lookups {
	struct call *call; /* in open mode if any pattern is a PATTERN_KEY */
	/* Called for each, in order. `value` is NULL if there is none, and lasts for the call. */
	void (*found)(void *context, const struct span *value);
	void *context;
	struct buffer names;
	size_t count;
	struct lookup {
		const struct pattern *pattern;
		struct span element;
		size_t name_end;
		uint64_t hash;
	} waiting[LOOKUPS_MAX];
};

void lookups_begin(struct lookups *lookups, struct call *call,
		   void (*found)(void *context, const struct span *value), void *context);
/* The pattern and the element last until lookups_end(). */
void lookups_add(struct lookups *lookups, const struct pattern *pattern, struct span element);
void lookups_end(struct lookups *lookups);
