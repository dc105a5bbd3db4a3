/* SORT's arguments. */
#pragma once

#include "commands/sort/pattern.h"

struct sort_request {
	int64_t offset, count; /* a negative count means all */
	bool alphabetic, descending;
	bool unsorted;	 /* a BY pattern has no asterisk */
	bool opens_keys; /* through a pattern */
	uint32_t store;	 /* the destination's argument, or 0 */
	struct pattern by;
	struct buffer gets; /* of struct pattern; the caller frees it, whatever the result */
};

/* Replies with an error and returns false if the arguments are wrong or not permitted. */
bool sort_request_parse(struct call *call, struct sort_request *request);

/* The row's `find_keys`. */
void sort_find_keys(const struct span *argv, uint32_t argc, key_visit_fn *visit, void *context);
