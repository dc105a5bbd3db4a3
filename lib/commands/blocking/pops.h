/* For commands that pop from the first of several keys that has a value, and may wait for one. */
#pragma once

#include "commands/blocking/blocking.h"

/* As a request's timeout: the command is not a blocking one. */
#define BLOCKING_NEVER (-1)

/* Opens the first key that is present, for writing. Otherwise it has replied, or is waiting. */
bool blocking_open_first(struct call *call, const struct blocking_request *request,
			 struct key *key);

/* A command of the form "[timeout] numkeys key [key ...] <END | END> [COUNT count]". */
struct multiple_pop {
	enum type type;
	const char *ends[2]; /* in lower case */
	bool blocks;
	/* What the arguments say. */
	unsigned end;
	int64_t count;
};

/* Reads the arguments and opens a key, as above. The reply then lacks only the popped array. */
bool blocking_begin_multiple_pop(struct call *call, struct multiple_pop *pop, struct key *key);
