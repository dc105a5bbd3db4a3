/* The Redis protocol: reading requests, and reading replies as a client does. */
#pragma once

#include "base/base.h"

/* The parsers may read, and ignore, this many bytes after the end of their input. */
#define RESP_OVERREAD_BYTES 64

struct resp_limits {
	size_t bulk_bytes_max; /* proto-max-bulk-len */
	bool unauthenticated;  /* Redis's far smaller limits for a client that has yet to AUTH */
};

/* Progress through a request that has arrived in part, so that no byte is examined many times. */
struct resp_progress {
	size_t checked; /* all zero between requests */
	size_t needed;	/* no use trying again with fewer bytes than this */
	uint32_t arguments_left;
};

enum resp_status {
	RESP_COMPLETE,	 /* a request; an empty one, such as a bare CRLF, has no arguments */
	RESP_INCOMPLETE, /* call again with the same bytes and more; they may have moved */
	RESP_NO_ROOM,	 /* whole, but it has `argc` arguments: call again with that much room */
	RESP_INLINE, /* a whole inline request, `len` bytes long: pass it to resp_split_line() */
	RESP_MALFORMED,
};

#define RESP_ERROR_MAX 64

struct resp_request {
	size_t len; /* bytes of input that it took */
	uint32_t argc;
	char error[RESP_ERROR_MAX]; /* with RESP_MALFORMED: what follows "Protocol error: " */
};

/* Reads the request at the start of `input`, which is not empty. `argv` points into the input. */
typedef enum resp_status resp_parser(struct span input, const struct resp_limits *limits,
				     struct resp_progress *progress, struct span *argv,
				     uint32_t room, struct resp_request *request);

struct resp_path {
	const char *name; /* "avx512", "avx2", "sse4.2" or "portable" */
	resp_parser *parse;
};

/* The paths that this CPU can run, fastest first, ending with NULL. */
const struct resp_path *const *resp_paths(void);

/*
 * Splits an inline request, or a config file's line, into words, with Redis's quotes and escapes.
 * Returns one allocation, for mem_free(), that holds `*count` spans and their bytes; each word is
 * followed by a terminator. Returns NULL if a quote is unbalanced.
 */
struct span *resp_split_line(struct span line, uint32_t *count);

/* One element of a RESP2 or RESP3 reply. An aggregate's members follow it as further elements. */
struct resp_element {
	char type; /* the protocol's first byte; RESP2's two nulls keep theirs, with `null` */
	bool null;
	int64_t number;	  /* an integer or boolean, or how many members (for a map, pairs) follow */
	struct span text; /* of a string, error, double or big number */
};

/* Returns the bytes taken, 0 if the element is incomplete, or -EPROTO. Does not overread. */
ssize_t resp_read_element(struct span input, struct resp_element *element);
