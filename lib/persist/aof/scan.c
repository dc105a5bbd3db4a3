#include "persist/aof/scan.h"
#include "resp/resp.h"

#define HEADER_BYTES_MAX (INTEGER_TEXT_MAX + 3)
#define ANNOTATION_BYTES_MAX KIB
#define HIDDEN_TRIES_MAX 64

static ssize_t refuse(struct scanned *item, const char *fault)
{
	item->fault = fault;
	return -EPROTO;
}

static ssize_t scan_element(struct span text, char type, struct resp_element *element)
{
	if (text.len && text.data[0] != type)
		return -EPROTO;

	ssize_t len = resp_read_element(text, element);

	if (len == 0 && text.len > HEADER_BYTES_MAX && !memchr(text.data, '\n', HEADER_BYTES_MAX))
		return -EPROTO;
	return len > 0 && element->null ? -EPROTO : len;
}

static ssize_t scan_annotation(struct span text, struct scanned *item)
{
	const char *end = memchr(text.data, '\n', MIN(text.len, ANNOTATION_BYTES_MAX));

	if (end)
		return end + 1 - text.data;
	return text.len < ANNOTATION_BYTES_MAX ? 0 : refuse(item, "an annotation has no end");
}

ssize_t scan_item(const struct command_table *commands, struct span text, struct scanned *item)
{
	struct resp_element array, argument;
	struct span names[2];

	*item = (struct scanned){ 0 };
	if (text.len && text.data[0] == '#')
		return scan_annotation(text, item);

	ssize_t len = scan_element(text, '*', &array);

	if (len == 0)
		return 0;
	if (len < 0 || array.number < 1 || array.number > INT32_MAX)
		return refuse(item, "expected the start of a command");
	for (int64_t i = 0; i < array.number; i++) {
		ssize_t more = scan_element(span_skip(text, len), '$', &argument);

		if (more <= 0)
			return more ? refuse(item, "an argument is malformed") : 0;
		if (i < (int64_t)COUNT_OF(names))
			names[i] = argument.text;
		len += more;
	}
	item->name = names[0];
	item->command = command_find(commands, names, MIN(array.number, 2));
	if (!item->command || !item->command->handler)
		return refuse(item, "unknown command");
	if (!command_takes(item->command, array.number))
		return refuse(item, "wrong number of arguments for");
	/* PFDEBUG is both, and is logged when it changes a value's encoding. */
	if ((item->command->flags & (CMD_ADMIN | CMD_WRITE)) == CMD_ADMIN)
		return refuse(item, "a file may not run");
	return len;
}

bool scan_hides_commands(const struct command_table *commands, struct span tail)
{
	/* Each try may read far, so a value that is full of commands is given only some. */
	for (unsigned tries = 0; tries < HIDDEN_TRIES_MAX; tries++) {
		const char *found = memmem(tail.data, tail.len, "\r\n*", 3);
		struct scanned item;

		if (!found)
			break;
		tail = span_skip(tail, found + 2 - tail.data);
		for (ssize_t len; (len = scan_item(commands, tail, &item)) > 0;)
			tail = span_skip(tail, len);
		if (tail.len == 0)
			return true;
	}
	return false;
}
