/* BCAST mode: every change goes to the subscribers of its key's prefixes, whatever they read. */
#include <stdlib.h>

#include "commands/tracking/tracking.h"

#define KEPT_BUFFER_BYTES_MAX (64 * KIB)

struct change {
	struct span name; /* only its length until the command ends: the names may move */
	uint64_t author_id;
};

void broadcast_note(struct call *call, struct span name, uint64_t author_id)
{
	struct tracking_worker *state = tracking_worker_of(call->worker);

	*(struct change *)buffer_extend(&state->changes, sizeof(struct change)) =
		(struct change){ { NULL, name.len }, author_id };
	buffer_append(&state->changed_names, name);
	call_settle(call, FEATURE_TRACKING);
}

static int by_name(const void *a, const void *b)
{
	return span_compare(((const struct change *)a)->name, ((const struct change *)b)->name);
}

/* The changes are in order of name. `names` is room to work in. */
static void tell(struct call *call, const struct tracker *tracker, const struct change *changes,
		 size_t count, struct span *names)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		if (!tracker_ignores(tracker, changes[i].author_id) &&
		    (!kept || !span_equal(names[kept - 1], changes[i].name)))
			names[kept++] = changes[i].name;
	if (kept)
		invalidate(call, tracker, names, kept);
}

/* The place of the first change whose name is not less than this. */
static size_t place_of(const struct change *changes, size_t count, struct span name)
{
	size_t low = 0;

	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (span_compare(changes[middle].name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void tell_subscribers(struct call *call, const struct topic *prefix,
			     const struct change *changes, size_t count, struct span *names)
{
	const struct subscription *subscription;
	size_t first = place_of(changes, count, prefix->name), matching = 0;

	while (first + matching < count && has_prefix(changes[first + matching].name, prefix->name))
		matching++;
	if (!matching)
		return;
	FOR_EACH_BIT(lcore, prefix->lcores) {
		LIST_FOREACH(subscription, &prefix->by_lcore[lcore], link)
			tell(call, tracker_of(subscription->session), changes + first, matching,
			     names);
	}
}

void broadcast_send(struct call *call)
{
	struct tracking_worker *state = tracking_worker_of(call->worker);
	size_t count = state->changes.len / sizeof(struct change);

	if (!count)
		return;

	struct span *names = (void *)buffer_reserve(&state->changes, count * sizeof(struct span));
	struct change *changes = (struct change *)state->changes.data;
	const char *name = state->changed_names.data;

	for (size_t i = 0; i < count; name += changes[i++].name.len)
		changes[i].name.data = name;
	qsort(changes, count, sizeof(*changes), by_name);

	struct table_iterator iterator =
		table_iterate(&directory_begin_read(call->worker)->topics[TOPIC_PREFIX]);

	for (const struct topic *prefix; (prefix = table_next(&iterator));)
		tell_subscribers(call, prefix, changes, count, names);
	directory_end_read(call->worker);
	state->changes.len = state->changed_names.len = 0;
	if (state->changes.capacity + state->changed_names.capacity > KEPT_BUFFER_BYTES_MAX) {
		buffer_free(&state->changes);
		buffer_free(&state->changed_names);
	}
}
