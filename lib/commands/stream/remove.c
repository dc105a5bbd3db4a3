/* XDEL, XDELEX and XACKDEL: removing entries by id. */
#include "commands/stream/family.h"

/* What XDELEX and XACKDEL answer for each id. */
enum outcome {
	OUTCOME_ABSENT = -1,
	OUTCOME_DELETED = 1,
	OUTCOME_STILL_NEEDED = 2
};

struct removal {
	enum xstream_references references;
	struct id_list ids;
};

static void delete_plainly(struct call *call)
{
	struct id_list ids = { 2, call->argc - 2 };
	int64_t deleted = 0;
	struct key key;

	if (!call_open(call, &key, 1, TYPE_STREAM, OPEN_WRITE) ||
	    (key.entry && !id_list_check(call, ids)))
		return;
	for (uint32_t i = 0; key.entry && i < ids.count; i++)
		deleted += xstream_delete(xstream_of(key.entry), id_list_at(call, ids, i));
	if (deleted)
		call_changed(call, &key, EVENT_STREAM, "xdel");
	reply_integer(call, deleted);
}

static bool parse_removal(struct call *call, uint32_t at, struct removal *removal)
{
	bool has_references = false;
	int64_t count;

	for (; at < call->argc; at++) {
		if (!has_references && argument_is_references(call, at, &removal->references)) {
			has_references = true;
			continue;
		}
		if (at + 1 == call->argc || !argument_is(call, at, "ids")) {
			reply_error(call, ERROR_SYNTAX);
			return false;
		}
		if (!argument_in_range(call, ++at, 1, INT64_MAX,
				       "ERR Number of IDs must be a positive integer", &count))
			return false;
		if (count >= call->argc - at) {
			reply_error(call, "ERR The `numids` parameter must match the number of "
					  "arguments");
			return false;
		}
		removal->ids = (struct id_list){ at + 1, count };
		at += count;
	}
	return true;
}

/* With a group, an entry is touched only if it is pending there. */
static enum outcome remove_one(struct call *call, struct key *key, struct xstream_group *group,
			       struct xstream_id id, enum xstream_references references)
{
	struct xstream *stream = xstream_of(key->entry);
	bool acknowledged = group && xstream_acknowledge(group, id);

	if (group && !acknowledged)
		return OUTCOME_ABSENT;
	if (references == XSTREAM_DELETE_REFERENCES)
		acknowledged |= xstream_acknowledge_everywhere(stream, id);
	if (acknowledged)
		xstream_altered(call, key, NULL);
	if (references == XSTREAM_ONLY_ACKNOWLEDGED && !xstream_release(stream, id, references))
		return OUTCOME_STILL_NEEDED;
	return xstream_delete(stream, id) || group ? OUTCOME_DELETED : OUTCOME_ABSENT;
}

static void remove_listed(struct call *call, bool acknowledges)
{
	struct removal removal = { 0 };
	struct key key;

	if (!call_open(call, &key, 1, TYPE_STREAM,
		       OPEN_WRITE | (acknowledges ? OPEN_COUNTED : 0)) ||
	    !parse_removal(call, 2 + acknowledges, &removal))
		return;

	const struct xstream *stream = xstream_of(key.entry);
	struct xstream_group *group =
		stream && acknowledges ? xstream_named(&stream->groups, call->argv[2]) : NULL;
	bool present = acknowledges ? group != NULL : stream != NULL;
	size_t length = present ? stream->length : 0;

	if (present && !id_list_check(call, removal.ids))
		return;
	reply_array(call, removal.ids.count);
	for (uint32_t i = 0; i < removal.ids.count; i++)
		reply_integer(call, present ? remove_one(call, &key, group,
							 id_list_at(call, removal.ids, i),
							 removal.references)
					    : OUTCOME_ABSENT);
	if (present && stream->length != length)
		call_changed(call, &key, EVENT_STREAM, "xdel");
}

static void delete_with_options(struct call *call)
{
	remove_listed(call, false);
}

static void acknowledge_and_delete(struct call *call)
{
	remove_listed(call, true);
}

#define REMOVAL_SYNTAX "[KEEPREF | DELREF | ACKED] IDS numids id [id ...]"

const struct command xstream_remove_commands[] = {
	{ "xdel", delete_plainly, XSTREAM_ROW(-3, CMD_WRITE | CMD_FAST, 1, KEY_RW | KEY_DELETE),
	  .prefetch = xstream_prefetch_header, .syntax = "key id [id ...]",
	  .summary = "Takes entries out of a stream by id." },
	{ "xdelex", delete_with_options,
	  XSTREAM_ROW(-5, CMD_WRITE | CMD_FAST, 1, KEY_RW | KEY_DELETE),
	  .prefetch = xstream_prefetch_header, .syntax = "key " REMOVAL_SYNTAX,
	  .summary = "Does what XDEL does, with a choice about entries that groups still need." },
	{ "xackdel", acknowledge_and_delete,
	  XSTREAM_ROW(-6, CMD_WRITE | CMD_FAST, 1, KEY_RW | KEY_UPDATE | KEY_DELETE),
	  .prefetch = xstream_prefetch_header, .syntax = "key group " REMOVAL_SYNTAX,
	  .summary = "Does what XACK and then XDELEX do, for each entry that is pending." },
	{ 0 },
};
