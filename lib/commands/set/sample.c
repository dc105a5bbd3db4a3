/* Random members of a set or hash. Each live member has the same chance. */
#include "commands/set/collection.h"

/* Drawing is faster than passing over every member while the sample is less than this share. */
#define DRAW_SHARE_DIVISOR 8
/* Up to this many, a search through those already drawn beats a table of them. */
#define FEW_MEMBERS 32

struct sample {
	struct call *call;
	struct members members;
	size_t live;
	uint64_t count;
	unsigned parts;
	/* Those drawn so far, if none may repeat. */
	const char *few[FEW_MEMBERS];
	struct table many;
};

static bool is_live(const struct call *call, const struct members *members, const char *at)
{
	return !members_expired(members, at, field_clock_ms(call));
}

void reply_random_member(struct call *call, const struct entry *entry)
{
	struct members members = members_of(entry);
	const char *at;

	if (!live_count(call, &members)) {
		reply_null(call);
		return;
	}
	do
		at = members_random(&members, &call->worker->random);
	while (!is_live(call, &members, at));
	reply_member(call, &members, at, PART_NAME);
}

/* Whether to stop, after the reply with this number. */
static bool must_stop(struct call *call, uint64_t step)
{
	call_keep_alive_at(call, step);
	return reply_ran_away(call);
}

/* Takes each member with the chance that leaves exactly enough (Knuth's algorithm S). */
static void select_in_one_pass(const struct sample *sample)
{
	struct members_iterator iterator = members_iterate(sample->members);
	struct call *call = sample->call;

	for (size_t wanted = sample->count, left = sample->live; wanted;) {
		const char *at = members_step(&iterator);

		ASSERT(at);
		if (!is_live(call, &sample->members, at))
			continue;
		call_keep_alive_at(call, left);
		if (random_below(&call->worker->random, left--) < wanted) {
			reply_member(call, &sample->members, at, sample->parts);
			wanted--;
		}
	}
}

/* For members that are slow to draw from where they are. */
static void draw_from_list(const struct sample *sample)
{
	struct members_iterator iterator = members_iterate(sample->members);
	const char **positions = mem_alloc(sample->live * sizeof(*positions));
	struct call *call = sample->call;

	for (size_t listed = 0; listed < sample->live; call_keep_alive_at(call, listed)) {
		positions[listed] = members_step(&iterator);
		listed += is_live(call, &sample->members, positions[listed]);
	}
	for (uint64_t i = 0; i < sample->count && !must_stop(call, i); i++)
		reply_member(call, &sample->members,
			     positions[random_below(&call->worker->random, sample->live)],
			     sample->parts);
	mem_free(positions);
}

/* Returns false if it is among the `drawn` ones already. */
static bool remember(struct sample *sample, const char *at, size_t drawn)
{
	if (sample->count <= FEW_MEMBERS) {
		for (size_t i = 0; i < drawn; i++)
			if (sample->few[i] == at)
				return false;
		sample->few[drawn] = at;
		return true;
	}

	uint64_t hash = hash_bytes(record_name(at));

	if (table_find(&sample->many, hash, record_name(at), record_name))
		return false;
	table_insert(&sample->many, hash, (void *)at, false, record_name);
	return true;
}

static void draw(struct sample *sample, bool distinct)
{
	struct call *call = sample->call;

	for (uint64_t drawn = 0; drawn < sample->count && !reply_ran_away(call);) {
		const char *batch[MEMBERS_BATCH];
		size_t size = MIN(sample->count - drawn, MEMBERS_BATCH);

		for (size_t i = 0; i < size; i++) {
			batch[i] = members_random(&sample->members, &call->worker->random);
			prefetch_line(batch[i]);
		}
		for (size_t i = 0; i < size; i++) {
			if (!is_live(call, &sample->members, batch[i]) ||
			    (distinct && !remember(sample, batch[i], drawn)))
				continue;
			reply_member(call, &sample->members, batch[i], sample->parts);
			call_keep_alive_at(call, drawn++);
		}
	}
	table_clear(&sample->many, NULL);
}

static bool suits_drawing(const struct sample *sample)
{
	return sample->count < sample->live / DRAW_SHARE_DIVISOR &&
	       (sample->members.layout == LAYOUT_RECORDS ||
		(sample->members.layout == LAYOUT_INTEGERS && sample->count <= FEW_MEMBERS));
}

void reply_sample(struct call *call, const struct entry *entry, int64_t count, unsigned parts)
{
	struct sample sample = { .call = call, .members = members_of(entry), .parts = parts };
	bool distinct = count >= 0;

	sample.live = live_count(call, &sample.members);
	if (sample.live)
		sample.count = distinct ? MIN((size_t)count, sample.live) : (uint64_t)-count;
	reply_array(call, sample.count << (parts == (PART_NAME | PART_VALUE)));
	if (!sample.count)
		return;
	if (distinct && !suits_drawing(&sample))
		select_in_one_pass(&sample);
	else if (!distinct && (sample.members.layout == LAYOUT_PACK || sample.count > sample.live))
		draw_from_list(&sample);
	else
		draw(&sample, distinct);
}
