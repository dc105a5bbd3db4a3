/* One XREAD or XREADGROUP: parsed in read_options.c, run in read.c and, for groups, deliver.c. */
#pragma once

#include "commands/stream/family.h"

#define READ_NO_WAIT (-1)
#define READ_NO_CLAIM (-1)

enum source_kind {
	SOURCE_AFTER_ID,
	SOURCE_FUTURE,	    /* "$" */
	SOURCE_NEWEST,	    /* "+" */
	SOURCE_UNDELIVERED, /* ">" */
};

/* One of the streams that it names. */
struct source {
	struct key key; /* its entry is NULL too where a woken run may not look */
	struct xstream_group *group;
	enum source_kind kind;
	struct xstream_id after;
};

struct read {
	const struct span *group, *consumer; /* NULL in XREAD */
	size_t most;			     /* from each stream */
	int64_t timeout_ms, claim_idle_ms;
	bool no_acknowledgement;
	uint32_t first_key, key_count;
	/* The reply so far. With one key its size is known, and it needs no gap. */
	struct outbox_gap gap;
	size_t served;
};

bool read_parse(struct call *call, bool grouped, struct read *read);
bool read_open_source(struct call *call, const struct read *read, uint32_t index,
		      struct source *source);

/* Starts the reply's part for a stream. Its array of entries comes next. */
void read_begin_part(struct call *call, struct read *read, const struct source *source);

/* Replies with what the source has for the read's consumer, if anything. */
void read_deliver(struct call *call, struct read *read, struct source *source);
/* Has the key's waiters run again once a pending entry is idle enough for the read to claim. */
void read_await_claim(struct call *call, const struct read *read, struct source *source);
