/* Getting elements quickly: into the cache ahead of a command, and from there into its reply. */
#include "commands/list/family.h"

static ALWAYS_INLINE void reply_walk(struct call *call, struct list_iterator *restrict iterator,
				     enum list_end from, size_t count)
{
	char digits[INTEGER_TEXT_MAX];

	for (; count; count--)
		reply_bulk(call, pack_text(list_next(iterator, from), digits));
}

void reply_elements(struct call *call, const struct entry *entry, enum list_end from,
		    size_t skipped, size_t count)
{
	struct list_iterator iterator;

	if (!count)
		return;
	list_iterate(&iterator, entry, from, skipped);
	if (from == LIST_LEFT)
		reply_walk(call, &iterator, LIST_LEFT, count);
	else
		reply_walk(call, &iterator, LIST_RIGHT, count);
}

/* Round 0 of every hook. Returns whether there is a chain. */
static bool prefetch_chain(const struct entry *entry)
{
	if (entry->type != TYPE_LIST || entry->form != FORM_OBJECT)
		return false;
	prefetch_line(chain_of(entry));
	return true;
}

bool list_prefetch_chain(const void *entry, const struct span *argv UNUSED, uint32_t argc UNUSED,
			 unsigned round UNUSED)
{
	prefetch_chain(entry);
	return false;
}

static bool prefetch_end(const struct entry *entry, enum list_end end, unsigned round)
{
	if (!prefetch_chain(entry))
		return false;
	if (round == 0)
		return true;

	const struct chunk *chunk = chain_end(chain_of(entry), end);

	if (round == 1) {
		prefetch_line(chunk);
		return true;
	}

	const char *edge = chunk->data + (end == LIST_LEFT ? chunk->head : chunk->tail);

	prefetch_line(edge - CACHE_LINE_BYTES / 2);
	prefetch_line(edge + CACHE_LINE_BYTES / 2);
	return false;
}

bool list_prefetch_left(const void *entry, const struct span *argv UNUSED, uint32_t argc UNUSED,
			unsigned round)
{
	return prefetch_end(entry, LIST_LEFT, round);
}

bool list_prefetch_right(const void *entry, const struct span *argv UNUSED, uint32_t argc UNUSED,
			 unsigned round)
{
	return prefetch_end(entry, LIST_RIGHT, round);
}

bool list_prefetch_index(const void *entry, const struct span *argv, uint32_t argc UNUSED,
			 unsigned round)
{
	int64_t wanted;

	if (!prefetch_chain(entry))
		return false;
	if (round == 0)
		return true;
	if (!integer_parse(argv[2], &wanted))
		return false;

	const struct chain *chain = chain_of(entry);
	size_t index = wanted < 0 ? chain->length + wanted : (size_t)wanted;

	if (index >= chain->length)
		return false;
	if (round == 1) {
		prefetch_line(chain_guess(chain, index));
		return true;
	}

	const struct chunk *chunk = chain_locate(chain, &index);
	const char *at = chunk->data + chunk->head;

	if (chunk->stride)
		at += index * chunk->stride;
	else if (index > chunk->count / 2)
		at += chunk_used(chunk) - CACHE_LINE_BYTES;
	prefetch_line(at);
	prefetch_line(at + CACHE_LINE_BYTES - 1);
	return false;
}
