/* XCLAIM and XAUTOCLAIM: moving pending entries to another consumer. */
#include "commands/blocking/blocking.h"
#include "commands/stream/family.h"

#define SCAN_DEFAULT_COUNT 100
#define SCAN_STEPS_PER_ENTRY 10

struct claim {
	struct xstream_reader member;
	int64_t idle_ms, delivered_ms;
	int64_t deliveries; /* the new count, unless it is negative */
	bool force, ids_only;
	struct xstream_id last_id;
	size_t taken;
};

static bool argument_number(struct call *call, uint32_t index, const char *error, int64_t *value)
{
	return argument_in_range(call, index, INT64_MIN, INT64_MAX, error, value);
}

static void take(struct call *call, struct claim *claim, struct xstream_pending *pending,
		 struct xstream_entry entry)
{
	int64_t counted = claim->ids_only ? pending->deliveries : deliveries_after(pending);

	member_take(call, &claim->member, pending, claim->delivered_ms,
		    claim->deliveries >= 0 ? claim->deliveries : counted);
	claim->member.consumer->active_ms = call->now_ms;
	claim->taken++;
	if (claim->ids_only)
		reply_id(call, entry.id);
	else if (!reply_overflowed(call))
		reply_entry(call, entry, 2);
}

/* For an id whose entry has been deleted. */
static void forget(struct call *call, const struct xstream_reader *member, struct xstream_id id)
{
	char text[XSTREAM_ID_TEXT_MAX];

	if (!xstream_acknowledge(member->group, id))
		return;
	xstream_altered(call, member->key, NULL);
	CALL_EFFECT(call, SPAN("XACK"), member->key->name, member->group->name,
		    xstream_id_text(text, id));
}

static void parse_option(struct call *call, uint32_t *at, struct claim *claim)
{
	bool has_value = *at + 1 < call->argc;
	int64_t idle_ms;

	if (argument_is(call, *at, "force")) {
		claim->force = true;
	} else if (argument_is(call, *at, "justid")) {
		claim->ids_only = true;
	} else if (has_value && argument_is(call, *at, "idle")) {
		if (argument_number(call, ++*at, "ERR Invalid IDLE option argument for XCLAIM",
				    &idle_ms))
			claim->delivered_ms = call->now_ms - MAX(idle_ms, 0);
	} else if (has_value && argument_is(call, *at, "time")) {
		argument_number(call, ++*at, "ERR Invalid TIME option argument for XCLAIM",
				&claim->delivered_ms);
	} else if (has_value && argument_is(call, *at, "retrycount")) {
		argument_number(call, ++*at, "ERR Invalid RETRYCOUNT option argument for XCLAIM",
				&claim->deliveries);
	} else if (has_value && argument_is(call, *at, "lastid")) {
		argument_id(call, ++*at, &claim->last_id);
	} else {
		reply_error(call, "ERR Unrecognized XCLAIM option '%.*s'",
			    NAME_ARGS(call->argv[*at]));
	}
}

static bool parse_claim(struct call *call, struct claim *claim, struct id_list *ids)
{
	struct xstream_id id;
	uint32_t at = 5;

	if (!argument_number(call, 4, "ERR Invalid min-idle-time argument for XCLAIM",
			     &claim->idle_ms))
		return false;
	while (at < call->argc && xstream_parse_id(call->argv[at], 0, &id))
		at++;
	*ids = (struct id_list){ 5, at - 5 };
	for (; at < call->argc && !call_failed(call); at++)
		parse_option(call, &at, claim);
	if (claim->delivered_ms < 0 ||
	    (claim->delivered_ms > call->now_ms && !(call->flags & CALL_REPLAY)))
		claim->delivered_ms = call->now_ms;
	return !call_failed(call);
}

static void claim_one(struct call *call, struct claim *claim, struct xstream_id id)
{
	struct xstream_group *group = claim->member.group;
	struct xstream_pending *pending = idmap_find(&group->pending, id);
	struct xstream_entry entry;

	if (!xstream_find(group->stream, id, &entry)) {
		forget(call, &claim->member, id);
		return;
	}
	if (!pending && claim->force) {
		pending = xstream_pending_add(group, id, NULL, 0);
		pending->deliveries = 1;
	}
	if (pending && pending_is_idle(call, pending, claim->idle_ms))
		take(call, claim, pending, entry);
}

static void claim_listed(struct call *call)
{
	struct claim claim = { .delivered_ms = call->now_ms, .deliveries = -1 };
	struct id_list ids;
	struct key key;
	struct xstream_group *group = xstream_open_group(call, &key, OPEN_WRITE | OPEN_COUNTED);

	if (!group || !parse_claim(call, &claim, &ids))
		return;
	claim.member = member_enter(call, &key, group, call->argv[3]);
	if (xstream_id_less(group->last_id, claim.last_id)) {
		group->last_id = claim.last_id;
		effect_position(call, &claim.member);
	}

	struct outbox_gap gap = reply_open(call);

	for (uint32_t i = 0; i < ids.count; i++)
		claim_one(call, &claim, id_list_at(call, ids, i));
	reply_close_array(call, gap, claim.taken);
	/* IDLE, TIME and FORCE can bring forward what a blocked XREADGROUP CLAIM waits for. */
	if (claim.taken && group->keeps_ages)
		blocking_signal(call, &key);
}

struct scan {
	struct xstream_id from;
	int64_t most;
	struct buffer idle, deleted; /* ids */
};

static bool parse_scan(struct call *call, struct claim *claim, struct scan *scan)
{
	if (!argument_number(call, 4, "ERR Invalid min-idle-time argument for XAUTOCLAIM",
			     &claim->idle_ms) ||
	    !argument_bound(call, 5, false, &scan->from))
		return false;
	for (uint32_t at = 6; at < call->argc && !call_failed(call); at++) {
		if (at + 1 < call->argc && argument_is(call, at, "count"))
			argument_in_range(call, ++at, 1, INT64_MAX / sizeof(struct xstream_id),
					  "ERR COUNT must be > 0", &scan->most);
		else if (argument_is(call, at, "justid"))
			claim->ids_only = true;
		else
			reply_error(call, ERROR_SYNTAX);
	}
	return !call_failed(call);
}

/* Sorts pending entries into the scan's two lists. Returns where the next scan should start. */
static struct xstream_id scan_pending(struct call *call, const struct claim *claim,
				      struct scan *scan)
{
	const struct xstream_group *group = claim->member.group;
	const struct xstream_pending *pending = idmap_from(&group->pending, scan->from);
	struct xstream_entry entry;

	for (int64_t steps = scan->most * SCAN_STEPS_PER_ENTRY; pending && steps && scan->most;
	     steps--, pending = idmap_after(&group->pending, pending->id)) {
		bool exists = xstream_find(group->stream, pending->id, &entry);

		call_keep_alive_at(call, steps);
		if (exists && !pending_is_idle(call, pending, claim->idle_ms))
			continue;
		*(struct xstream_id *)buffer_extend(exists ? &scan->idle : &scan->deleted,
						    sizeof(pending->id)) = pending->id;
		scan->most--;
	}
	return pending ? pending->id : XSTREAM_ID_MIN;
}

static void reply_found(struct call *call, struct claim *claim, struct buffer *found, bool deleted)
{
	const struct xstream_id *ids = (const struct xstream_id *)found->data;
	size_t count = found->len / sizeof(*ids);

	reply_array(call, count);
	for (size_t i = 0; i < count; i++) {
		claim_one(call, claim, ids[i]);
		if (deleted)
			reply_id(call, ids[i]);
		call_keep_alive_at(call, i);
	}
	buffer_free(found);
}

static void claim_idle(struct call *call)
{
	struct claim claim = { .delivered_ms = call->now_ms, .deliveries = -1 };
	struct scan scan = { .most = SCAN_DEFAULT_COUNT };
	struct key key;

	if (!parse_scan(call, &claim, &scan))
		return;

	struct xstream_group *group = xstream_open_group(call, &key, OPEN_WRITE | OPEN_COUNTED);

	if (!group)
		return;
	claim.member = member_enter(call, &key, group, call->argv[3]);
	scan.most = (int64_t)member_room(call, &claim.member,
					 MIN((size_t)scan.most, group->pending.count));
	reply_array(call, 3);
	reply_id(call, scan_pending(call, &claim, &scan));
	reply_found(call, &claim, &scan.idle, false);
	reply_found(call, &claim, &scan.deleted, true);
}

const struct command xstream_claim_commands[] = {
	{ "xclaim", claim_listed, XSTREAM_ROW(-6, CMD_WRITE | CMD_FAST, 1, KEY_RW | KEY_UPDATE),
	  XSTREAM_VARIES,
	  .syntax = "key group consumer min-idle-time id [id ...] [IDLE ms] "
		    "[TIME unix-time-milliseconds] [RETRYCOUNT count] [FORCE] [JUSTID] "
		    "[LASTID lastid]",
	  .summary = "Gives the listed pending entries to a consumer, if they are idle enough." },
	{ "xautoclaim", claim_idle, XSTREAM_ROW(-6, CMD_WRITE | CMD_FAST, 1, KEY_RW | KEY_DELETE),
	  XSTREAM_VARIES, .syntax = "key group consumer min-idle-time start [COUNT count] [JUSTID]",
	  .summary = "Searches a group's pending entries for idle ones, and gives them to a "
		     "consumer." },
	{ 0 },
};
