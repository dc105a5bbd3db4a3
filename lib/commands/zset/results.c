/* How sorted-set commands end: by replying with members, storing them or dropping them. */
#include "commands/key/key.h"
#include "commands/room.h"
#include "commands/zset/family.h"

void zset_pulse(void *call)
{
	call_keep_alive(call);
}

void zset_reply_members(struct call *call, enum zset_shape shape, struct zset_iterator *iterator)
{
	zset_reply_header(call, shape, iterator->left);
	while (zset_next(iterator) && reply_continues_at(call, iterator->left))
		zset_reply_member(call, shape, zset_name(iterator), iterator->score);
}

void zset_reply_draft(struct call *call, enum zset_shape shape, const struct zset_draft *draft)
{
	zset_reply_header(call, shape, zset_draft_length(draft));
	for (size_t i = 0; i < zset_draft_length(draft) && reply_continues_at(call, i); i++) {
		const struct zset_member *member = zset_draft_items(draft)[i].member;

		zset_reply_member(call, shape, zset_member_name(member), member->score);
	}
}

void zset_store(struct call *call, uint32_t argument, struct zset_draft *draft, const char *event)
{
	struct key destination, result = { 0 };

	reply_integer(call, (int64_t)zset_draft_length(draft));
	call_open(call, &destination, argument, TYPE_ANY, OPEN_WRITE);
	if (zset_draft_length(draft))
		zset_draft_finish(draft, &result, zset_limits(call));
	call_store(call, &destination, &result, EVENT_ZSET, event);
}

void zset_drop(struct call *call, struct key *key, size_t first, size_t count, const char *event)
{
	bool all = count == zset_length(key->entry);

	if (!all) {
		for (; count > KEEP_ALIVE_STEPS; count -= KEEP_ALIVE_STEPS) {
			zset_remove_range(key, first, KEEP_ALIVE_STEPS);
			call_keep_alive(call);
		}
		zset_remove_range(key, first, count);
	}
	call_shrunk(call, key, EVENT_ZSET, event, all);
}
