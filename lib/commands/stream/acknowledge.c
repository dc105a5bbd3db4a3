/* XACK, XNACK and XPENDING: ending deliveries, and listing those that have not ended. */
#include "commands/blocking/blocking.h"
#include "commands/stream/family.h"

static void acknowledge(struct call *call)
{
	struct id_list ids = { 3, call->argc - 3 };
	int64_t count = 0;
	struct key key;
	struct xstream_group *group = xstream_try_group(call, &key, OPEN_WRITE | OPEN_COUNTED);

	if (call_failed(call) || (group && !id_list_check(call, ids)))
		return;
	for (uint32_t i = 0; group && i < ids.count; i++)
		count += xstream_acknowledge(group, id_list_at(call, ids, i));
	if (count)
		xstream_altered(call, &key, NULL);
	reply_integer(call, count);
}

struct refusal {
	struct id_list ids;
	int64_t deliveries; /* the new count, or XSTREAM_UNKNOWN to keep the old one */
	bool silent, force;
};

static void parse_refusal_option(struct call *call, uint32_t *at, struct refusal *refusal)
{
	bool has_value = *at + 1 < call->argc;
	int64_t count;

	if (argument_is(call, *at, "force")) {
		refusal->force = true;
	} else if (has_value && argument_is(call, *at, "retrycount")) {
		if (argument_integer(call, ++*at, &refusal->deliveries) && refusal->deliveries < 0)
			reply_error(call, "ERR Invalid RETRYCOUNT value, must be >= 0");
	} else if (!has_value || !argument_is(call, *at, "ids")) {
		reply_error(call, "ERR Unrecognized XNACK option '%.*s'",
			    NAME_ARGS(call->argv[*at]));
	} else if (argument_in_range(call, ++*at, 1, INT32_MAX,
				     "ERR numids must be a positive integer", &count)) {
		if (count >= call->argc - *at)
			reply_error(call, "ERR number of IDs doesn't match numids");
		refusal->ids = (struct id_list){ *at + 1, count };
		*at += count;
	}
}

static bool parse_refusal(struct call *call, struct refusal *refusal)
{
	bool fatal = argument_is(call, 3, "fatal");

	*refusal = (struct refusal){ .silent = argument_is(call, 3, "silent"),
				     .deliveries = fatal ? INT64_MAX : XSTREAM_UNKNOWN };
	if (!fatal && !refusal->silent && !argument_is(call, 3, "fail"))
		reply_error(call, "ERR mode must be SILENT, FAIL, or FATAL");
	for (uint32_t at = 4; at < call->argc && !call_failed(call); at++)
		parse_refusal_option(call, &at, refusal);
	if (!call_failed(call) && !refusal->ids.count)
		reply_error(call, "ERR syntax error, expected IDS keyword");
	return !call_failed(call) && id_list_check(call, refusal->ids);
}

static bool refuse_one(struct xstream_group *group, struct xstream_id id,
		       const struct refusal *refusal)
{
	struct xstream_pending *pending = idmap_find(&group->pending, id);
	struct xstream_entry entry;

	if (!pending && refusal->force && xstream_find(group->stream, id, &entry))
		pending = xstream_pending_add(group, id, NULL, 0);
	if (!pending)
		return false;
	xstream_pending_assign(group, pending, NULL, 0);
	if (refusal->deliveries != XSTREAM_UNKNOWN)
		pending->deliveries = refusal->deliveries;
	else if (refusal->silent && pending->deliveries)
		pending->deliveries--;
	return true;
}

static void refuse(struct call *call)
{
	struct refusal refusal;
	int64_t count = 0;
	struct key key;
	struct xstream_group *group = xstream_open_group(call, &key, OPEN_WRITE);

	if (!group || !parse_refusal(call, &refusal))
		return;
	for (uint32_t i = 0; i < refusal.ids.count; i++)
		count += refuse_one(group, id_list_at(call, refusal.ids, i), &refusal);
	if (count) {
		xstream_altered(call, &key, NULL);
		blocking_signal(call, &key);
	}
	reply_integer(call, count);
}

static void reply_holders(struct call *call, const struct xstream_group *group)
{
	void **consumers = xstream_sorted(&group->consumers);
	struct outbox_gap gap = reply_open(call);
	size_t count = 0;

	for (void **item = consumers; *item; item++) {
		const struct xstream_consumer *consumer = *item;

		if (!consumer->pending.count)
			continue;
		reply_array(call, 2);
		reply_bulk(call, consumer->name);
		reply_integer_as_bulk(call, (int64_t)consumer->pending.count);
		count++;
	}
	reply_close_array(call, gap, count);
	mem_free(consumers);
}

static void reply_summary(struct call *call, const struct xstream_group *group)
{
	const struct xstream_pending *first = idmap_from(&group->pending, XSTREAM_ID_MIN);
	const struct xstream_pending *last = idmap_last(&group->pending);

	reply_array(call, 4);
	reply_integer(call, (int64_t)group->pending.count);
	if (first) {
		reply_id(call, first->id);
		reply_id(call, last->id);
		reply_holders(call, group);
	} else {
		reply_null(call);
		reply_null(call);
		reply_null_array(call);
	}
}

struct listing {
	int64_t idle_ms, most;
	struct xstream_id low, high;
	const struct span *consumer;
};

static bool parse_listing(struct call *call, struct listing *listing)
{
	bool fits = call->argc >= 6 && call->argc <= 9;
	uint32_t at = 3;

	if (fits && argument_is(call, at, "idle")) {
		if (!argument_integer(call, at + 1, &listing->idle_ms))
			return false;
		at += 2;
	}
	if (!fits || at + 3 > call->argc) {
		reply_error(call, ERROR_SYNTAX);
		return false;
	}
	listing->consumer = at + 3 < call->argc ? &call->argv[at + 3] : NULL;
	return argument_integer(call, at + 2, &listing->most) &&
	       argument_bound(call, at, false, &listing->low) &&
	       argument_bound(call, at + 1, true, &listing->high);
}

static void reply_listing(struct call *call, const struct idmap *map, const struct listing *listing)
{
	struct outbox_gap gap = reply_open(call);
	int64_t count = 0;
	size_t steps = 0;

	for (const struct xstream_pending *pending = idmap_from(map, listing->low);
	     pending && count < listing->most && !xstream_id_less(listing->high, pending->id);
	     pending = idmap_after(map, pending->id)) {
		call_keep_alive_at(call, steps++);
		if (!pending_is_idle(call, pending, listing->idle_ms))
			continue;
		reply_array(call, 4);
		reply_id(call, pending->id);
		reply_bulk(call, pending->consumer ? pending->consumer->name : SPAN(""));
		reply_integer(call, pending->consumer ? MAX(call->now_ms - pending->delivered_ms, 0)
						      : -1);
		reply_integer(call, pending->deliveries);
		count++;
	}
	reply_close_array(call, gap, count);
}

static void list_pending(struct call *call)
{
	struct listing listing = { 0 };
	struct key key;

	if (call->argc > 3 && !parse_listing(call, &listing))
		return;

	const struct xstream_group *group = xstream_open_group(call, &key, OPEN_READ);

	if (!group)
		return;

	const struct xstream_consumer *consumer =
		listing.consumer ? xstream_named(&group->consumers, *listing.consumer) : NULL;

	if (call->argc == 3)
		reply_summary(call, group);
	else if (listing.consumer && !consumer)
		reply_array(call, 0);
	else
		reply_listing(call, consumer ? &consumer->pending : &group->pending, &listing);
}

const struct command xstream_acknowledge_commands[] = {
	{ "xack", acknowledge, XSTREAM_ROW(-4, CMD_WRITE | CMD_FAST, 1, KEY_RW | KEY_UPDATE),
	  .prefetch = xstream_prefetch_header, .syntax = "key group id [id ...]",
	  .summary = "Tells a group that entries have been dealt with." },
	{ "xnack", refuse, XSTREAM_ROW(-7, CMD_WRITE | CMD_FAST, 1, KEY_RW | KEY_UPDATE),
	  .syntax = "key group <SILENT | FAIL | FATAL> IDS numids id [id ...] [RETRYCOUNT count] "
		    "[FORCE]",
	  .summary =
		  "Hands pending entries back to their group, for any consumer to claim at once." },
	{ "xpending", list_pending, XSTREAM_ROW(-3, CMD_READ, 1, KEY_RO | KEY_ACCESS),
	  XSTREAM_VARIES, .syntax = "key group [[IDLE min-idle-time] start end count [consumer]]",
	  .summary = "Sums up or lists the entries that a group has yet to acknowledge." },
	{ 0 },
};
