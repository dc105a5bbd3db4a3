/* Giving a value another name or another database. */
#include "commands/key/key.h"

#define ERROR_SAME_KEY "ERR source and destination objects are the same"

void call_store(struct call *call, struct key *key, struct key *result, enum event_class class,
		const char *event)
{
	enum type old_type = key_type(key);

	if (result->entry) {
		key_move(key, result);
		call_notify_replaced(call, key, old_type);
		call_changed(call, key, class, event);
	} else if (key->entry) {
		call_delete(call, key);
	}
}

/* The destination's `new` event comes before the others, even if it had a value. */
static void announce_arrival(struct call *call, struct key *to)
{
	to->was_absent = true;
	call_changed(call, to, EVENT_GENERIC, NULL);
}

static void transfer(struct call *call, struct key *to, struct key *from, const char *to_event,
		     const char *from_event)
{
	enum type old_type = key_type(to);

	key_move(to, from);
	announce_arrival(call, to);
	call_changed(call, from, EVENT_GENERIC, from_event);
	call_notify(call, to, EVENT_GENERIC, to_event);
	call_notify_replaced(call, to, old_type);
}

/* Returns whether the value moved. A missing source is an error. */
static bool rename_key(struct call *call, bool replace)
{
	struct key from, to;

	call_open(call, &from, 1, TYPE_ANY, OPEN_WRITE);
	if (!from.entry) {
		reply_error(call, ERROR_NO_SUCH_KEY);
		return false;
	}
	if (span_equal(call->argv[1], call->argv[2]))
		return false;
	call_open(call, &to, 2, TYPE_ANY, OPEN_WRITE);
	if (to.entry && !replace)
		return false;
	transfer(call, &to, &from, "rename_to", "rename_from");
	return true;
}

static void rename_always(struct call *call)
{
	rename_key(call, true);
	if (!call_failed(call))
		reply_ok(call);
}

static void rename_if_free(struct call *call)
{
	bool moved = rename_key(call, false);

	if (!call_failed(call))
		reply_integer(call, moved);
}

static void move(struct call *call)
{
	struct key from, to;
	unsigned db;

	if (call_refuse_in_cluster(call, "MOVE") || !argument_database(call, 2, &db))
		return;
	if (db == call->db) {
		reply_error(call, ERROR_SAME_KEY);
		return;
	}
	call_open(call, &from, 1, TYPE_ANY, OPEN_WRITE);
	if (from.entry)
		call_open_named(call, &to, db, from.name, OPEN_WRITE);

	bool moves = from.entry && !to.entry;

	if (moves)
		transfer(call, &to, &from, "move_to", "move_from");
	reply_integer(call, moves);
}

static bool read_copy_options(struct call *call, unsigned *db, bool *replace)
{
	for (uint32_t i = 3; i < call->argc && !call_failed(call); i++) {
		if (argument_is(call, i, "replace"))
			*replace = true;
		else if (argument_is(call, i, "db") && i + 1 < call->argc)
			argument_database(call, ++i, db);
		else
			reply_error(call, ERROR_SYNTAX);
	}
	if (!call_failed(call) && *db == call->db && span_equal(call->argv[1], call->argv[2]))
		reply_error(call, ERROR_SAME_KEY);
	return !call_failed(call);
}

static void copy(struct call *call)
{
	struct key from, to;
	unsigned db = call->db;
	bool replace = false;

	if (!read_copy_options(call, &db, &replace))
		return;
	call_open(call, &from, 1, TYPE_ANY, OPEN_READ);
	if (from.entry)
		call_open_named(call, &to, db, call->argv[2], OPEN_WRITE);

	bool copies = from.entry && (replace || !to.entry);

	if (copies && from.entry->form == FORM_OBJECT &&
	    !room_check(call, entry_memory(from.entry)))
		return;
	if (copies) {
		enum type old_type = key_type(&to);

		key_copy(&to, &from);
		announce_arrival(call, &to);
		call_notify(call, &to, EVENT_GENERIC, "copy_to");
		call_notify_replaced(call, &to, old_type);
	}
	reply_integer(call, copies);
}

#define RENAMES(destination_flags)                                      \
	.arity = 3, .categories = ACL_KEYSPACE, .syntax = "key newkey", \
	.keys = { KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE), KEY_AT(2, destination_flags) }

const struct command key_move_commands[] = {
	{ "rename", rename_always, RENAMES(KEY_OW | KEY_UPDATE), .flags = CMD_WRITE,
	  .summary = "Gives a key a new name, replacing any key of that name." },
	{ "renamenx", rename_if_free, RENAMES(KEY_OW | KEY_INSERT), .flags = CMD_WRITE | CMD_FAST,
	  .summary = "Gives a key a new name, unless that name is taken." },
	{ "move", move, .arity = 3, .flags = CMD_WRITE | CMD_FAST, .categories = ACL_KEYSPACE,
	  .keys = { KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE) }, .syntax = "key db",
	  .summary = "Transfers a key to a database that has none of its name." },
	{ "copy", copy, .arity = -3, .flags = CMD_WRITE | CMD_DENY_OOM, .categories = ACL_KEYSPACE,
	  .keys = { KEY_AT(1, KEY_RO | KEY_ACCESS), KEY_AT(2, KEY_OW | KEY_UPDATE) },
	  .syntax = "source destination [DB destination-db] [REPLACE]",
	  .summary = "Duplicates a key, with its expiry time, under another name or database." },
	{ 0 },
};
