#include "tls/arena.h"

#define BLOCK_BYTES (2 * ARENA_ROOM_MAX_BYTES)

struct arena_block {
	struct arena_block *next;
	char bytes[BLOCK_BYTES - CACHE_LINE_BYTES];
};

static struct arena_block **above_top(struct arena *arena)
{
	return arena->top.block ? &arena->top.block->next : &arena->first;
}

char *arena_reserve(struct arena *arena, size_t count)
{
	struct arena_mark *top = &arena->top;

	ASSERT(count <= ARENA_ROOM_MAX_BYTES);
	if (!top->block || top->used + count + STREAM_OVERREAD_BYTES > sizeof(top->block->bytes)) {
		struct arena_block **next = above_top(arena);

		if (!*next) {
			*next = mem_alloc(sizeof(**next));
			(*next)->next = NULL;
		}
		*top = (struct arena_mark){ *next };
	}
	return top->block->bytes + top->used;
}

void arena_trim(struct arena *arena)
{
	struct arena_block **spare = above_top(arena);

	while (*spare) {
		struct arena_block *block = *spare;

		*spare = block->next;
		mem_free(block);
	}
}
