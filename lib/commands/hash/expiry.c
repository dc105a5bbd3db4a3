/* Removing fields whose time has passed, and the effects that give fields their times. */
#include "commands/hash/family.h"

struct removal {
	struct texts names;
	size_t count;
};

static void remove_expired(struct call *call, struct key *key, struct removal *removal,
			   const char *record)
{
	/* A read or a sweep has not run the first half of the change hook. */
	if (removal->count++ == 0)
		call_open_named(call, key, key->db, key->name, OPEN_WRITE | OPEN_NO_TOUCH);
	effect_note(call, &removal->names, record_name(record));
	notify_subkey(call, record_name(record));
	members_remove_at(key, record);
}

static size_t announce(struct call *call, struct key *key, struct removal *removal)
{
	struct hash_counters *counters = call_worker_state(call, FEATURE_HASH);
	uint32_t flags = call->flags;

	if (!removal->count)
		return 0;
	counter_add(&counters->expired_fields, removal->count);
	EFFECT_SEND(call, &removal->names, SPAN("HDEL"), key->name);
	call_shrunk(call, key, EVENT_HASH, "hexpired", !members_count(key->entry));
	/* The change is not the running command's, which keeps its own effect, or its lack of one.
	 */
	call->flags = flags;
	return removal->count;
}

void expire_named_fields(struct call *call, struct key *key, struct name_range names)
{
	struct members fields = members_of(key->entry);
	struct removal removal = { 0 };

	for (uint32_t i = 0; i < names.count; i++) {
		const char *at = members_find(&fields, *name_at(call, key->entry, names, i));

		if (at && members_expired(&fields, at, field_clock_ms(call)))
			remove_expired(call, key, &removal, at);
	}
	announce(call, key, &removal);
}

size_t expire_due_fields(struct call *call, struct key *key, size_t most)
{
	struct removal removal = { 0 };

	while (removal.count < most && hash_has_expired_fields(key->entry, field_clock_ms(call)))
		remove_expired(call, key, &removal, hash_soonest(key->entry));
	return announce(call, key, &removal);
}

void effect_expiry(struct call *call, const struct key *key, int64_t expiry_ms, struct texts *names)
{
	char time[INTEGER_TEXT_MAX], count[INTEGER_TEXT_MAX];

	if (expiry_ms == EXPIRY_NONE)
		EFFECT_SEND(call, names, SPAN("HPERSIST"), key->name, SPAN("FIELDS"),
			    integer_text(count, (int64_t)names->count));
	else
		EFFECT_SEND(call, names, SPAN("HPEXPIREAT"), key->name,
			    integer_text(time, expiry_ms), SPAN("FIELDS"),
			    integer_text(count, (int64_t)names->count));
}

void effect_keep_expiry(struct call *call, const struct key *key, struct span name)
{
	struct texts names = { 0 };
	struct member field;

	if (!call_wants_effects(call) || !hash_get(key->entry, name, 0, &field) ||
	    field.expiry_ms == EXPIRY_NONE)
		return;
	texts_add(&names, name);
	effect_expiry(call, key, field.expiry_ms, &names);
}
