/* Decrypted bytes, which stay where they are until the poll that made them has finished. */
#pragma once

#include "stream/driver.h"

#define ARENA_ROOM_MAX_BYTES (128 * KIB)

struct arena_mark {
	struct arena_block *block; /* NULL before the first */
	size_t used;
};

/* A zeroed struct is empty. To take bytes back, restore an earlier `top`. */
struct arena {
	struct arena_mark top;
	struct arena_block *first;
};

/* Contiguous room at the top, followed by STREAM_OVERREAD_BYTES that may be read. */
char *arena_reserve(struct arena *arena, size_t count);

static inline void arena_keep(struct arena *arena, size_t count)
{
	arena->top.used += roundup(count, CACHE_LINE_BYTES);
}

/* Frees the blocks above the top. */
void arena_trim(struct arena *arena);
