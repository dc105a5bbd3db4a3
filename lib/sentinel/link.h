/* A connection that the agent opens: it sends commands, and hands each reply to its asker. */
#pragma once

#include "session/input.h"
#include "stream/stream.h"

#define LINK_PENDING_MAX 128
#define ANSWER_ELEMENTS_MAX 4

/* The first elements of a reply, in the order of the wire; the rest are zeroed. */
struct answer {
	struct resp_element elements[ANSWER_ELEMENTS_MAX];
};

struct link;

/* May close the link, but not free it. The answer lasts for the call. */
typedef void answer_fn(void *owner, const struct answer *answer);

struct link {
	void *owner;
	void (*changed)(void *owner, struct link *link); /* it has opened, or the peer ended it */
	answer_fn *pushed;				 /* gets what nothing asked for */
	struct stream *stream;
	bool open;
	int64_t dialled_ms;
	struct input input;
	answer_fn *pending[LINK_PENDING_MAX];
	unsigned first_pending, pending_count;
};

void link_dial(struct link *link, struct driver *driver, const struct address *address,
	       bool secure);
/* Forgets the commands that are unanswered. */
void link_close(struct link *link);
void link_free(struct link *link);

/* False if the link is not open, or is too far behind. `answered` may be NULL. */
bool link_send(struct link *link, answer_fn *answered, const struct span *words, size_t count);

/* The last two arguments of link_send(). */
#define WORDS(...) \
	(const struct span[]){ __VA_ARGS__ }, COUNT_OF(((const struct span[]){ __VA_ARGS__ }))
