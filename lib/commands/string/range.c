/* Reading and writing parts of a string. */
#include "commands/string/strings.h"

#define SHARED_PART_DIVISOR 32

static void string_length(struct call *call)
{
	const struct entry *entry = call_read(call, 1, TYPE_STRING);

	if (!call_failed(call))
		reply_integer(call, string_or_empty(entry).len);
}

static void get_range(struct call *call)
{
	int64_t first, last;

	if (!argument_integer(call, 2, &first) || !argument_integer(call, 3, &last))
		return;

	const struct entry *entry = call_read(call, 1, TYPE_STRING);

	if (call_failed(call))
		return;

	struct span value = string_or_empty(entry);

	if (range_is_backwards(first, last) || !range_clamp(&first, &last, value.len)) {
		reply_bulk(call, SPAN(""));
		return;
	}

	struct span part = { value.data + first, last - first + 1 };

	/* A write before the reply has left copies the whole value, which a sliver does not
	 * justify. */
	if (entry && entry->form == FORM_BLOB &&
	    (part.len >= value.len / SHARED_PART_DIVISOR || entry_blob(entry)->references > 1))
		encode_blob(call->out, entry_blob(entry), part);
	else
		reply_bulk(call, part);
}

static void write_at(struct call *call, struct key *key, size_t offset, struct span bytes,
		     const char *event)
{
	size_t end = offset + bytes.len, len = MAX(string_or_empty(key->entry).len, end);

	if (end > (size_t)string_bytes_max(call)) {
		reply_error(call, "ERR string exceeds maximum allowed size (proto-max-bulk-len)");
		return;
	}
	if (!string_check_room(call, key->entry, end))
		return;
	span_copy(key_edit_string(key, len) + offset, bytes);
	call_changed(call, key, EVENT_STRING, event);
	reply_integer(call, len);
}

static void set_range(struct call *call)
{
	int64_t offset;
	struct key key;

	if (!argument_integer(call, 2, &offset))
		return;
	if (offset < 0) {
		reply_error(call, "ERR offset is out of range");
		return;
	}
	if (!call_open(call, &key, 1, TYPE_STRING, OPEN_WRITE))
		return;
	if (call->argv[3].len)
		write_at(call, &key, offset, call->argv[3], "setrange");
	else
		reply_integer(call, string_or_empty(key.entry).len);
}

static void append(struct call *call)
{
	struct key key;

	if (call_open(call, &key, 1, TYPE_STRING, OPEN_WRITE))
		write_at(call, &key, string_or_empty(key.entry).len, call->argv[2], "append");
}

const struct command string_range_commands[] = {
	{ "strlen", string_length, .arity = 2, .flags = CMD_READ | CMD_FAST,
	  .categories = ACL_STRING, .keys = { KEY_AT(1, KEY_RO) }, .syntax = "key",
	  .summary = "Counts the bytes of a string." },
	{ "getrange", get_range, .arity = 4, STRING_READ(0), .syntax = "key start end",
	  .summary = "Reads the bytes of a string from one offset to another." },
	{ "substr", get_range, .arity = 4, STRING_READ(0), .syntax = "key start end",
	  .summary = "The same as GETRANGE." },
	{ "setrange", set_range, .arity = 4, STRING_WRITE(CMD_DENY_OOM, KEY_RW | KEY_UPDATE),
	  .syntax = "key offset value",
	  .summary = "Writes bytes into a string at an offset, filling any gap with zeroes." },
	{ "append", append, .arity = 3, STRING_WRITE(CMD_DENY_OOM | CMD_FAST, KEY_RW | KEY_INSERT),
	  .syntax = "key value", .summary = "Adds bytes to the end of a string." },
	{ 0 },
};
