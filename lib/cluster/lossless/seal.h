/*
 * Proves that a message on the bus, which has no password, comes from a node that knows this
 * node's, is meant for this node, and is new. Each message carries its sender's clock and echoes
 * the receiver's, under an HMAC-SHA256 for each password that the sender has.
 */
#pragma once

#include <sha2.h>

#include "base/base.h"

#define SEAL_KEYS_MAX 3
/* A message must echo a clock reading that is no older than this. */
#define SEAL_WINDOW_MS 2000

/* Passwords as ACLs keep them: SHA-256, in hexadecimal. */
struct seal_keys {
	bool are_demanded; /* otherwise any node is believed */
	unsigned count;
	char hashes[SEAL_KEYS_MAX][SHA256_DIGEST_STRING_LENGTH];
};

struct seal {
	struct seal_keys keys;
	uint64_t boot; /* random, and not 0 */
	uint64_t serial;
};

/* The last message that has been accepted from a node. Zeroed for none. */
struct seal_peer {
	uint64_t boot, clock_ms, serial, echo_ms;
};

/* Everything that is signed, other than the clocks. */
struct letter {
	const char *from, *to; /* node ids */
	uint8_t type;
	struct span body;
};

enum seal_verdict {
	SEAL_GOOD,
	SEAL_STALE, /* genuine, but old, or from a node that has yet to learn this one's clock */
	SEAL_FORGED,
};

void seal_write(struct seal *seal, const struct seal_peer *peer, const struct letter *letter,
		uint64_t now_ms, struct buffer *out);

/*
 * Leaves the body in the letter, which the caller has filled with the whole message. `*seen` is
 * for answering a stale message: with it, seal_write() makes one that its sender will accept.
 */
enum seal_verdict seal_read(const struct seal *seal, struct seal_peer *peer, struct letter *letter,
			    uint64_t now_ms, struct seal_peer *seen);
