#include "cluster/lossless/seal.h"

#define TAG_BYTES 16

/* A message is this, then its tags, then its body. */
struct envelope {
	uint64_t boot, clock_ms, serial;
	uint64_t echo_boot, echo_ms;
	uint64_t tag_count;
};

/* RFC 2104. A hash in hexadecimal is exactly one block long. */
static void begin_hash(SHA2_CTX *hash, const char *key, uint8_t pad)
{
	uint8_t block[SHA256_BLOCK_LENGTH];

	for (size_t i = 0; i < sizeof(block); i++)
		block[i] = key[i] ^ pad;
	SHA256Init(hash);
	SHA256Update(hash, block, sizeof(block));
}

static void sign(const char *key, const struct envelope *envelope, const struct letter *letter,
		 uint8_t digest[SHA256_DIGEST_LENGTH])
{
	SHA2_CTX hash;

	begin_hash(&hash, key, 0x36);
	SHA256Update(&hash, (const uint8_t *)letter->from, strlen(letter->from) + 1);
	SHA256Update(&hash, (const uint8_t *)letter->to, strlen(letter->to) + 1);
	SHA256Update(&hash, &letter->type, sizeof(letter->type));
	SHA256Update(&hash, (const uint8_t *)envelope, sizeof(*envelope));
	SHA256Update(&hash, (const uint8_t *)letter->body.data, letter->body.len);
	SHA256Final(digest, &hash);
	begin_hash(&hash, key, 0x5c);
	SHA256Update(&hash, digest, SHA256_DIGEST_LENGTH);
	SHA256Final(digest, &hash);
}

void seal_write(struct seal *seal, const struct seal_peer *peer, const struct letter *letter,
		uint64_t now_ms, struct buffer *out)
{
	struct envelope envelope = { .boot = seal->boot,
				     .clock_ms = now_ms,
				     .serial = ++seal->serial,
				     .echo_boot = peer->boot,
				     .echo_ms = peer->clock_ms,
				     .tag_count = seal->keys.count };
	uint8_t digest[SHA256_DIGEST_LENGTH];

	buffer_append(out, (struct span){ (const char *)&envelope, sizeof(envelope) });
	for (unsigned i = 0; i < seal->keys.count; i++) {
		sign(seal->keys.hashes[i], &envelope, letter, digest);
		buffer_append(out, (struct span){ (const char *)digest, TAG_BYTES });
	}
	buffer_append(out, letter->body);
}

/* The time that this takes does not depend on how much of a tag is right. */
static bool has_tag(const char *tags, uint64_t count, const uint8_t *digest)
{
	bool found = false;

	for (; count; count--, tags += TAG_BYTES)
		found |= !((load_u64(tags) ^ load_u64(digest)) |
			   (load_u64(tags + 8) ^ load_u64(digest + 8)));
	return found;
}

static bool is_genuine(const struct seal_keys *keys, const struct envelope *envelope,
		       const char *tags, const struct letter *letter)
{
	uint8_t digest[SHA256_DIGEST_LENGTH];

	for (unsigned i = 0; keys->are_demanded && i < keys->count; i++) {
		sign(keys->hashes[i], envelope, letter, digest);
		if (has_tag(tags, envelope->tag_count, digest))
			return true;
	}
	return !keys->are_demanded;
}

/* Serials begin again when the sender restarts, but its echoes never go back. */
static bool is_new(const struct seal *seal, const struct seal_peer *peer,
		   const struct envelope *envelope, uint64_t now_ms)
{
	return envelope->echo_boot == seal->boot && now_ms - envelope->echo_ms <= SEAL_WINDOW_MS &&
	       (envelope->echo_ms != peer->echo_ms ? envelope->echo_ms > peer->echo_ms
						   : envelope->serial > peer->serial);
}

enum seal_verdict seal_read(const struct seal *seal, struct seal_peer *peer, struct letter *letter,
			    uint64_t now_ms, struct seal_peer *seen)
{
	struct envelope envelope;

	if (letter->body.len < sizeof(envelope))
		return SEAL_FORGED;
	memcpy(&envelope, letter->body.data, sizeof(envelope));

	struct span tags = span_skip(letter->body, sizeof(envelope));

	if (envelope.tag_count > MIN(SEAL_KEYS_MAX, tags.len / TAG_BYTES))
		return SEAL_FORGED;
	letter->body = span_skip(tags, envelope.tag_count * TAG_BYTES);
	if (!is_genuine(&seal->keys, &envelope, tags.data, letter))
		return SEAL_FORGED;
	*seen = (struct seal_peer){ envelope.boot, envelope.clock_ms, envelope.serial,
				    envelope.echo_ms };
	if (!is_new(seal, peer, &envelope, now_ms))
		return SEAL_STALE;
	*peer = *seen;
	return SEAL_GOOD;
}
