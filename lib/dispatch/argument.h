/* Reading a call's arguments. On a bad one, each replies with Redis's error and returns false. */
#pragma once

#include "dispatch/call.h"

static inline bool argument_is(const struct call *call, uint32_t index, const char *lower)
{
	return span_is(call->argv[index], lower);
}

bool argument_integer(struct call *call, uint32_t index, int64_t *value);
/* `error`, with its code, replaces both the usual errors unless it is NULL. */
bool argument_in_range(struct call *call, uint32_t index, int64_t least, int64_t most,
		       const char *error, int64_t *value);
bool argument_double(struct call *call, uint32_t index, const char *error, double *value);
bool argument_database(struct call *call, uint32_t index, unsigned *db);

/* A copy that outlives the request: the spans, followed by their bytes. */
size_t arguments_size(const struct span *argv, uint32_t argc);
void arguments_copy(struct span *to, const struct span *argv, uint32_t argc);

/* In a cluster, replies that something "is not allowed in cluster mode" and returns true. */
bool call_refuse_in_cluster(struct call *call, const char *what);
