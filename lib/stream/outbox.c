#include "stream/outbox.h"

#include "base/reserve.h"

/* Chunks double between these sizes, so that a quiet connection holds little. */
#define CHUNK_MIN_BYTES 512
#define CHUNK_MAX_BYTES (32 * KIB)

static size_t chunk_len(const struct outbox *out, const struct outbox_chunk *chunk)
{
	return chunk == out->last ? (size_t)(out->cursor - chunk->data) : chunk->len;
}

static void free_chunks(struct outbox *out, struct outbox_chunk *chunk,
			const struct outbox_chunk *until)
{
	while (chunk != until) {
		struct outbox_chunk *next = chunk->next;

		if (out->recent == chunk)
			out->recent = NULL;
		if (chunk->blob)
			blob_release(chunk->blob);
		mem_free_sized(chunk, sizeof(*chunk) + chunk->capacity);
		chunk = next;
	}
}

/* Makes `chunk`, holding `len` bytes, the one to write to. */
static void set_last(struct outbox *out, struct outbox_chunk *chunk, size_t len)
{
	chunk->next = NULL;
	out->last = chunk;
	out->cursor = chunk->data + len;
	out->limit = chunk->blob ? out->cursor : chunk->own + chunk->capacity;
}

static struct outbox_chunk *add_chunk(struct outbox *out, size_t capacity)
{
	struct outbox_chunk *chunk = mem_alloc(sizeof(*chunk) + capacity);

	*chunk = (struct outbox_chunk){ .position = outbox_end(out),
					.data = chunk->own,
					.capacity = capacity };
	if (out->last) {
		chunk->spoiled_at = out->last->spoiled_at;
		out->last->len = chunk_len(out, out->last);
		out->last->next = chunk;
	} else {
		out->first = chunk;
	}
	set_last(out, chunk, 0);
	return chunk;
}

void outbox_free(struct outbox *out)
{
	uint64_t end = outbox_end(out);

	free_chunks(out, out->first, NULL);
	*out = (struct outbox){ .consumed = end };
}

void outbox_trim(struct outbox *out)
{
	if (outbox_len(out) == 0)
		outbox_free(out);
}

/* Adds the chunk that takes all that follows, each time from its top. */
static void spoil(struct outbox *out, size_t count)
{
	struct outbox_chunk *chunk = add_chunk(out, MAX(count, CHUNK_MAX_BYTES));

	if (!chunk->spoiled_at)
		chunk->spoiled_at = MAX(chunk->position, 1);
}

static bool is_spoiled_before(const struct outbox *out, uint64_t position)
{
	return outbox_is_spoiled(out) && out->last->spoiled_at < position;
}

void outbox_grow(struct outbox *out, size_t count)
{
	if (outbox_is_spoiled(out) && count <= out->last->capacity) {
		out->last->position = outbox_end(out);
		set_last(out, out->last, 0);
		return;
	}
	/* What makes it long may be one blob, which takes no memory of its own. */
	if (out->last && !out->last->blob && !reserve_lets_grow(outbox_len(out))) {
		spoil(out, count);
		return;
	}

	size_t header = sizeof(struct outbox_chunk);
	size_t doubled = out->last ? 2 * (header + out->last->capacity) : 0;
	size_t size = MIN(MAX(doubled, CHUNK_MIN_BYTES), CHUNK_MAX_BYTES);

	add_chunk(out, mem_rounded(MAX(size, header + count)) - header);
}

void outbox_append_across(struct outbox *out, struct span bytes)
{
	while (bytes.len) {
		if (out->cursor == out->limit)
			outbox_grow(out, MIN(bytes.len, CHUNK_MAX_BYTES / 2));

		size_t count = MIN(bytes.len, (size_t)(out->limit - out->cursor));

		out->cursor = mempcpy(out->cursor, bytes.data, count);
		bytes = span_skip(bytes, count);
	}
}

void outbox_append_blob(struct outbox *out, struct blob *blob, struct span part)
{
	if (part.len < OUTBOX_REFERENCE_MIN_BYTES) {
		outbox_append(out, part);
		return;
	}

	struct outbox_chunk *chunk = add_chunk(out, 0);

	chunk->blob = blob_retain(blob);
	chunk->data = (char *)part.data;
	set_last(out, chunk, part.len);
}

/* The bytes of `chunk` from `position` on. */
static struct span chunk_from(const struct outbox *out, const struct outbox_chunk *chunk,
			      uint64_t position)
{
	return span_skip((struct span){ chunk->data, chunk_len(out, chunk) },
			 position - chunk->position);
}

void outbox_move(struct outbox *out, struct outbox *from)
{
	if (outbox_is_spoiled(from)) {
		outbox_free(from);
		spoil(out, 0);
		return;
	}
	for (struct outbox_chunk *chunk = from->first; chunk; chunk = chunk->next) {
		struct span part = chunk_from(from, chunk, MAX(from->consumed, chunk->position));

		if (chunk->blob)
			outbox_append_blob(out, chunk->blob, part);
		else
			outbox_append(out, part);
	}
	outbox_consume(from, outbox_end(from));
}

/* The chunk that holds the byte at `position`, or the last one. */
static struct outbox_chunk *seek(const struct outbox *out, uint64_t position)
{
	struct outbox_chunk *chunk =
		out->recent && out->recent->position <= position ? out->recent : out->first;

	while (chunk->next && chunk->next->position <= position)
		chunk = chunk->next;
	return chunk;
}

void outbox_rewind(struct outbox *out, uint64_t position)
{
	if (position == outbox_end(out) || is_spoiled_before(out, position + 1))
		return;

	struct outbox_chunk *chunk = seek(out, position);

	free_chunks(out, chunk->next, NULL);
	set_last(out, chunk, position - chunk->position);
}

/*
 * The room is kept at the chunk's end, and what follows the gap moves up when it is filled. One
 * byte stands in meanwhile, so that consuming everything before the gap keeps its chunk in place.
 */
struct outbox_gap outbox_leave_gap(struct outbox *out)
{
	char *at = outbox_reserve(out, 1 + OUTBOX_INSERT_MAX_BYTES);

	out->cursor++;
	out->limit -= OUTBOX_INSERT_MAX_BYTES;
	return (struct outbox_gap){ out->last, (size_t)(at - out->last->data) };
}

void outbox_fill_gap(struct outbox *out, struct outbox_gap gap, struct span bytes)
{
	char *at = gap.chunk->data + gap.offset;
	size_t growth = bytes.len - 1;

	ASSERT(growth < OUTBOX_INSERT_MAX_BYTES);
	if (UNLIKELY(gap.chunk->spoiled_at))
		return;
	memmove(at + bytes.len, at + 1, chunk_len(out, gap.chunk) - gap.offset - 1);
	span_copy(at, bytes);
	if (gap.chunk == out->last) {
		out->cursor += growth;
		out->limit += OUTBOX_INSERT_MAX_BYTES;
		return;
	}
	gap.chunk->len += growth;
	for (struct outbox_chunk *later = gap.chunk->next; later; later = later->next)
		later->position += growth;
}

/* The contiguous bytes at `position`, at most `len` of them. */
static struct span read_piece(struct outbox *out, uint64_t position, size_t len)
{
	out->recent = seek(out, position);

	struct span piece = chunk_from(out, out->recent, position);

	ASSERT(piece.len);
	piece.len = MIN(piece.len, len);
	return piece;
}

void outbox_copy(struct outbox *out, uint64_t position, size_t len, void *to)
{
	if (is_spoiled_before(out, position + len)) {
		memset(to, '?', len);
		return;
	}
	for (size_t done = 0; done < len;) {
		struct span piece = read_piece(out, position + done, len - done);

		memcpy((char *)to + done, piece.data, piece.len);
		done += piece.len;
	}
}

size_t outbox_gather(struct outbox *out, uint64_t position, size_t len, struct iovec *vectors,
		     size_t most)
{
	size_t count = 0;

	for (size_t done = 0; done < len && count < most;) {
		struct span piece = read_piece(out, position + done, len - done);

		vectors[count++] = (struct iovec){ (void *)piece.data, piece.len };
		done += piece.len;
	}
	return count;
}

void outbox_consume(struct outbox *out, uint64_t position)
{
	if (!out->first)
		return;

	struct outbox_chunk *chunk = seek(out, position);

	free_chunks(out, out->first, chunk);
	out->first = chunk;
	out->consumed = position;
	if (position != outbox_end(out))
		return;
	if (chunk->blob || chunk->capacity > CHUNK_MAX_BYTES) {
		outbox_free(out);
	} else {
		/* Writing from the top again keeps a busy connection in a few warm cache lines. */
		chunk->position = position;
		set_last(out, chunk, 0);
	}
}
