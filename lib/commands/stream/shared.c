/* Arguments, look-ups, effects and replies that several stream commands use. */
#include <stdlib.h>

#include "commands/room.h"
#include "commands/stream/family.h"

#define ID_ARGUMENT_BYTES_MAX 127

/* Redis lets spaces, a sign and zeros lead an id's numbers. */
static NOINLINE bool parse_loosely(struct span text, uint64_t *value)
{
	char copy[ID_ARGUMENT_BYTES_MAX + 1], *end;
	int64_t negative;

	if (!text.len || integer_parse(text, &negative))
		return false;
	*span_copy(copy, text) = '\0';
	errno = 0;
	*value = strtoull(copy, &end, 10);
	return !errno && end == copy + text.len;
}

static bool parse_number(struct span text, uint64_t *value)
{
	return LIKELY(integer_parse_unsigned(text, value)) || parse_loosely(text, value);
}

bool xstream_parse_id(struct span text, uint64_t missing_seq, struct xstream_id *id)
{
	if (!text.len || text.len > ID_ARGUMENT_BYTES_MAX)
		return false;

	const char *dash = memchr(text.data, '-', text.len);
	size_t ms_len = dash ? (size_t)(dash - text.data) : text.len;

	id->seq = missing_seq;
	return parse_number((struct span){ text.data, ms_len }, &id->ms) &&
	       (!dash || parse_number(span_skip(text, ms_len + 1), &id->seq));
}

bool xstream_parse_bound(struct span text, uint64_t missing_seq, struct xstream_id *id)
{
	if (text.len != 1 || (text.data[0] != '-' && text.data[0] != '+'))
		return xstream_parse_id(text, missing_seq, id);
	*id = text.data[0] == '-' ? XSTREAM_ID_MIN : XSTREAM_ID_MAX;
	return true;
}

bool argument_id(struct call *call, uint32_t index, struct xstream_id *id)
{
	if (xstream_parse_id(call->argv[index], 0, id))
		return true;
	reply_error(call, ERROR_STREAM_ID);
	return false;
}

bool argument_bound(struct call *call, uint32_t index, bool is_high, struct xstream_id *id)
{
	struct span text = call->argv[index];
	bool exclusive = text.len > 1 && text.data[0] == '(';
	uint64_t missing_seq = is_high ? UINT64_MAX : 0;

	if (exclusive ? !xstream_parse_id(span_skip(text, 1), missing_seq, id)
		      : !xstream_parse_bound(text, missing_seq, id))
		reply_error(call, ERROR_STREAM_ID);
	else if (exclusive && !(is_high ? xstream_id_decrement(id) : xstream_id_increment(id)))
		reply_error(call, "ERR invalid %s ID for the interval", is_high ? "end" : "start");
	return !call_failed(call);
}

bool id_list_check(struct call *call, struct id_list list)
{
	struct xstream_id id;

	for (uint32_t i = 0; i < list.count; i++)
		if (!argument_id(call, list.first + i, &id))
			return false;
	return true;
}

struct xstream_id id_list_at(struct call *call, struct id_list list, uint32_t index)
{
	struct xstream_id id = XSTREAM_ID_MIN;

	call_keep_alive_at(call, index);
	xstream_parse_id(call->argv[list.first + index], 0, &id);
	return id;
}

bool argument_is_references(const struct call *call, uint32_t index,
			    enum xstream_references *references)
{
	if (argument_is(call, index, "keepref"))
		*references = XSTREAM_KEEP_REFERENCES;
	else if (argument_is(call, index, "delref"))
		*references = XSTREAM_DELETE_REFERENCES;
	else if (argument_is(call, index, "acked"))
		*references = XSTREAM_ONLY_ACKNOWLEDGED;
	else
		return false;
	return true;
}

struct xstream *xstream_open(struct call *call, struct key *key, uint32_t argument, unsigned flags)
{
	if (!call_open(call, key, argument, TYPE_STREAM, flags))
		return NULL;
	if (!key->entry)
		reply_error(call, ERROR_NO_SUCH_KEY);
	return xstream_of(key->entry);
}

struct xstream_group *xstream_try_group(struct call *call, struct key *key, unsigned flags)
{
	if (!call_open(call, key, 1, TYPE_STREAM, flags) || !key->entry)
		return NULL;
	return xstream_named(&xstream_of(key->entry)->groups, call->argv[2]);
}

struct xstream_group *xstream_open_group(struct call *call, struct key *key, unsigned flags)
{
	struct xstream_group *group = xstream_try_group(call, key, flags);

	if (!group && !call_failed(call))
		reply_error(call, "NOGROUP No such key '%.*s' or consumer group '%.*s'",
			    NAME_ARGS(call->argv[1]), NAME_ARGS(call->argv[2]));
	return group;
}

struct xstream_group *xstream_subcommand_group(struct call *call, const struct xstream *stream)
{
	struct xstream_group *group = xstream_named(&stream->groups, call->argv[3]);

	if (!group)
		reply_error(call, "NOGROUP No such consumer group '%.*s' for key name '%.*s'",
			    NAME_ARGS(call->argv[3]), NAME_ARGS(call->argv[2]));
	return group;
}

void xstream_altered(struct call *call, struct key *key, const char *event)
{
	call->flags |= CALL_CHANGED;
	counter_add(&call->worker->lcore_counters.changes, 1);
	if (event)
		call_notify(call, key, EVENT_STREAM, event);
}

struct xstream_reader member_enter(struct call *call, struct key *key, struct xstream_group *group,
				   struct span name)
{
	struct xstream_consumer *consumer = xstream_named(&group->consumers, name);

	if (!consumer) {
		consumer = xstream_consumer_add(group, name, call->now_ms);
		xstream_altered(call, key, "xgroup-createconsumer");
		CALL_EFFECT(call, SPAN("XGROUP"), SPAN("CREATECONSUMER"), key->name, group->name,
			    name);
	}
	consumer->seen_ms = call->now_ms;
	return (struct xstream_reader){ key, group, consumer };
}

void member_take(struct call *call, const struct xstream_reader *member,
		 struct xstream_pending *pending, int64_t delivered_ms, int64_t deliveries)
{
	xstream_pending_assign(member->group, pending, member->consumer, delivered_ms);
	pending->deliveries = deliveries;
	effect_pending(call, member, pending);
}

void effect_pending(struct call *call, const struct xstream_reader *member,
		    const struct xstream_pending *pending)
{
	char id[XSTREAM_ID_TEXT_MAX], time[INTEGER_TEXT_MAX], count[INTEGER_TEXT_MAX];

	xstream_altered(call, member->key, NULL);
	CALL_EFFECT(call, SPAN("XCLAIM"), member->key->name, member->group->name,
		    member->consumer->name, SPAN("0"), xstream_id_text(id, pending->id),
		    SPAN("TIME"), integer_text(time, pending->delivered_ms), SPAN("RETRYCOUNT"),
		    integer_text(count, pending->deliveries), SPAN("FORCE"), SPAN("JUSTID"));
}

void effect_position(struct call *call, const struct xstream_reader *member)
{
	const struct xstream_group *group = member->group;
	char id[XSTREAM_ID_TEXT_MAX], count[INTEGER_TEXT_MAX];

	xstream_altered(call, member->key, NULL);
	CALL_EFFECT(call, SPAN("XGROUP"), SPAN("SETID"), member->key->name, group->name,
		    xstream_id_text(id, group->last_id), SPAN("ENTRIESREAD"),
		    integer_text(count, group->entries_read));
}

void reply_id(struct call *call, struct xstream_id id)
{
	char text[XSTREAM_ID_TEXT_MAX];

	reply_bulk(call, xstream_id_text(text, id));
}

void reply_entry(struct call *call, struct xstream_entry entry, unsigned members)
{
	char digits[INTEGER_TEXT_MAX];

	reply_array(call, members);
	reply_id(call, entry.id);
	reply_array(call, 2 * (size_t)entry.pairs);
	for (uint32_t i = 0; i < entry.pairs; i++) {
		reply_bulk(call, xstream_next_name(&entry, digits));
		reply_bulk(call, xstream_next_value(&entry, digits));
	}
}

void reply_entries(struct call *call, struct xstream_iterator iterator, size_t count)
{
	struct xstream_entry entry;

	reply_array(call, count);
	for (size_t i = 0;
	     i < count && xstream_next(&iterator, &entry) && reply_continues_at(call, i); i++)
		reply_entry(call, entry, 2);
}

bool xstream_prefetch_header(const void *entry, const struct span *argv UNUSED,
			     uint32_t argc UNUSED, unsigned round UNUSED)
{
	if (((const struct entry *)entry)->type == TYPE_STREAM)
		for (size_t at = 0; at < sizeof(struct xstream); at += CACHE_LINE_BYTES)
			prefetch_line((const char *)xstream_of(entry) + at);
	return false;
}
