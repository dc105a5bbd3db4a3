/* What SCAN shares with the commands that scan one collection. Each replies on a bad argument. */
#pragma once

#include "dispatch/dispatch.h"

/* The options beyond MATCH and COUNT that a command takes. */
enum scan_extra {
	SCAN_TYPE = 1 << 0,
	SCAN_NOVALUES = 1 << 1
};

/* A zeroed struct lets every name through. */
struct name_filter {
	struct span pattern;
	struct span prefix, suffix; /* that every match has */
	bool ends_decide;	    /* the pattern is those two, with a star between */
};

struct scan_options {
	size_t count;
	struct name_filter filter;
	struct span type; /* `data` is NULL for any */
	bool no_values;
};

bool scan_read_cursor(struct call *call, uint32_t index, uint64_t *cursor);
bool scan_read_options(struct call *call, uint32_t first, unsigned extras,
		       struct scan_options *options);

/* For any command's pattern that will meet names of a client's choosing. */
bool scan_check_pattern(struct call *call, uint32_t index);

bool scan_read_pattern(struct call *call, uint32_t index, struct name_filter *filter);

static inline bool scan_matches(const struct scan_options *options, struct span name)
{
	const struct name_filter *filter = &options->filter;
	struct span prefix = filter->prefix, suffix = filter->suffix;

	if (!filter->pattern.data)
		return true;
	return name.len >= prefix.len + suffix.len &&
	       span_equal((struct span){ name.data, prefix.len }, prefix) &&
	       span_equal(span_skip(name, name.len - suffix.len), suffix) &&
	       (filter->ends_decide || glob_match(filter->pattern, name));
}

/* Begins the reply; the array of results comes next. */
void scan_reply_cursor(struct call *call, uint64_t cursor);
