/* What SCAN shares with the commands that scan one collection. Each replies on a bad argument. */
#pragma once

#include "dispatch/dispatch.h"

/* The options beyond MATCH and COUNT that a command takes. */
enum scan_extra {
	SCAN_TYPE = 1 << 0,
	SCAN_NOVALUES = 1 << 1
};

struct scan_options {
	size_t count;
	struct span pattern, type; /* `data` is NULL if there is no such filter */
	bool no_values;
};

bool scan_read_cursor(struct call *call, uint32_t index, uint64_t *cursor);
bool scan_read_options(struct call *call, uint32_t first, unsigned extras,
		       struct scan_options *options);

/* For any command's pattern that will meet names of a client's choosing. */
bool scan_check_pattern(struct call *call, uint32_t index);

/* A lone star is no filter: it also stands for the empty name, which glob_match() leaves out. */
static inline struct span scan_pattern(struct span argument)
{
	return span_equal(argument, SPAN("*")) ? (struct span){ 0 } : argument;
}

static inline bool scan_matches(const struct scan_options *options, struct span name)
{
	return !options->pattern.data || glob_match(options->pattern, name);
}

/* Begins the reply; the array of results comes next. */
void scan_reply_cursor(struct call *call, uint64_t cursor);
