/* XGROUP. */
#include "commands/blocking/blocking.h"
#include "commands/stream/family.h"

#define ERROR_NEEDS_KEY                                                                           \
	"ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want " \
	"to use the MKSTREAM option to create an empty stream automatically."

struct position {
	struct xstream_id last_id;
	int64_t entries_read;
	bool makes_stream;
};

static bool parse_options(struct call *call, bool creates, struct position *position)
{
	*position = (struct position){ .entries_read = XSTREAM_UNKNOWN };
	for (uint32_t at = 5; at < call->argc && !call_failed(call); at++) {
		if (creates && argument_is(call, at, "mkstream"))
			position->makes_stream = true;
		else if (at + 1 == call->argc || !argument_is(call, at, "entriesread"))
			reply_subcommand_error(call);
		else if (argument_integer(call, ++at, &position->entries_read) &&
			 position->entries_read < XSTREAM_UNKNOWN)
			reply_error(call, "ERR value for ENTRIESREAD must be positive or -1");
	}
	return !call_failed(call);
}

static bool open_stream(struct call *call, struct key *key, bool may_be_absent)
{
	if (call_open(call, key, 2, TYPE_STREAM, OPEN_WRITE) && !key->entry && !may_be_absent)
		reply_error(call, ERROR_NEEDS_KEY);
	return !call_failed(call);
}

static struct xstream_group *open_group(struct call *call, struct key *key)
{
	return open_stream(call, key, false)
		       ? xstream_subcommand_group(call, xstream_of(key->entry))
		       : NULL;
}

static bool parse_position(struct call *call, const struct xstream *stream, bool creates,
			   struct position *position)
{
	uint64_t added = stream ? stream->entries_added : 0;

	if (call->argc > (creates ? 8 : 7))
		reply_subcommand_error(call);
	else if (argument_is(call, 4, "$"))
		position->last_id = stream ? stream->last_id : XSTREAM_ID_MIN;
	else if (!(creates ? xstream_parse_id : xstream_parse_bound)(call->argv[4], 0,
								     &position->last_id))
		reply_error(call, ERROR_STREAM_ID);
	if (position->entries_read != XSTREAM_UNKNOWN)
		position->entries_read = (int64_t)MIN((uint64_t)position->entries_read, added);
	return !call_failed(call);
}

static void create(struct call *call)
{
	struct position position;
	struct key key;

	if (!parse_options(call, true, &position) ||
	    !open_stream(call, &key, position.makes_stream) ||
	    !parse_position(call, xstream_of(key.entry), true, &position))
		return;

	struct xstream *stream = xstream_of(key.entry);

	if (!stream) {
		stream = xstream_create(&key, xstream_default_window(call));
		call_changed(call, &key, EVENT_STREAM, NULL);
	}
	if (xstream_named(&stream->groups, call->argv[3])) {
		reply_error(call, "BUSYGROUP Consumer Group name already exists");
		return;
	}
	xstream_group_add(stream, call->argv[3], position.last_id, position.entries_read);
	xstream_altered(call, &key, "xgroup-create");
	reply_ok(call);
}

static void set_position(struct call *call)
{
	struct position position;
	struct key key;
	struct xstream_group *group =
		parse_options(call, false, &position) ? open_group(call, &key) : NULL;

	if (!group || !parse_position(call, group->stream, false, &position))
		return;
	group->last_id = position.last_id;
	group->entries_read = position.entries_read;
	xstream_altered(call, &key, "xgroup-setid");
	blocking_signal(call, &key);
	reply_ok(call);
}

static void destroy(struct call *call)
{
	struct key key;

	if (!open_stream(call, &key, false))
		return;

	struct xstream_group *group = xstream_named(&xstream_of(key.entry)->groups, call->argv[3]);

	reply_integer(call, group != NULL);
	if (!group)
		return;
	xstream_group_remove(group, call->node->keyspace->reaper);
	xstream_altered(call, &key, "xgroup-destroy");
	blocking_signal(call, &key);
}

static void create_consumer(struct call *call)
{
	struct key key;
	struct xstream_group *group = open_group(call, &key);

	if (!group)
		return;

	bool is_new = !xstream_named(&group->consumers, call->argv[4]);

	if (is_new)
		member_enter(call, &key, group, call->argv[4]);
	reply_integer(call, is_new);
}

static void delete_consumer(struct call *call)
{
	struct key key;
	struct xstream_group *group = open_group(call, &key);

	if (!group)
		return;

	struct xstream_consumer *consumer = xstream_named(&group->consumers, call->argv[4]);

	reply_integer(call, consumer ? (int64_t)consumer->pending.count : 0);
	if (!consumer)
		return;
	while (!xstream_consumer_remove(group, consumer, KEEP_ALIVE_STEPS))
		call_keep_alive(call);
	xstream_altered(call, &key, "xgroup-delconsumer");
}

const struct command xstream_group_commands[] = {
	{ "xgroup", .arity = -2, .summary = "Manages a stream's groups and their consumers." },
	{ "xgroup|create", create,
	  XSTREAM_ROW(-5, CMD_WRITE | CMD_DENY_OOM, 2, KEY_RW | KEY_INSERT),
	  .syntax = "key group <id | $> [MKSTREAM] [ENTRIESREAD entries-read]",
	  .summary = "Starts a group that will read the entries after an id." },
	{ "xgroup|setid", set_position, XSTREAM_ROW(-5, CMD_WRITE, 2, KEY_RW | KEY_UPDATE),
	  .syntax = "key group <id | $> [ENTRIESREAD entries-read]",
	  .summary = "Moves a group to another place in its stream." },
	{ "xgroup|destroy", destroy, XSTREAM_ROW(4, CMD_WRITE, 2, KEY_RW | KEY_DELETE),
	  .syntax = "key group",
	  .summary = "Ends a group, with its consumers and pending entries." },
	{ "xgroup|createconsumer", create_consumer,
	  XSTREAM_ROW(5, CMD_WRITE | CMD_DENY_OOM, 2, KEY_RW | KEY_INSERT),
	  .syntax = "key group consumer", .summary = "Enrols a consumer before its first read." },
	{ "xgroup|delconsumer", delete_consumer, XSTREAM_ROW(5, CMD_WRITE, 2, KEY_RW | KEY_DELETE),
	  .syntax = "key group consumer",
	  .summary = "Drops a consumer, and forgets the entries that were pending for it." },
	{ "xgroup|help", reply_help, .arity = 2, .flags = CMD_LOADING | CMD_STALE,
	  .categories = ACL_STREAM, .summary = "Lists the subcommands of XGROUP." },
	{ 0 },
};
