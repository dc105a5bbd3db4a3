/* Replies to the agent's clients. */
#include "sentinel/client.h"

static struct outbox *out_of(const struct client *client)
{
	return &client->stream->out;
}

void put_status(struct client *client, const char *text)
{
	encode_line(out_of(client), '+', span_of(text));
}

void put_error(struct client *client, const char *format, ...)
{
	struct buffer text = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&text, format, arguments);
	va_end(arguments);
	encode_line(out_of(client), '-', buffer_span(&text));
	buffer_free(&text);
}

void put_integer(struct client *client, int64_t value)
{
	encode_integer(out_of(client), value);
}

void put_bulk(struct client *client, struct span bytes)
{
	encode_bulk(out_of(client), bytes);
}

void put_text(struct client *client, const char *text)
{
	put_bulk(client, span_of(text));
}

void put_null(struct client *client, char resp2_type)
{
	if (client->protocol == 3)
		encode_line(out_of(client), '_', SPAN(""));
	else
		encode_line(out_of(client), resp2_type, SPAN("-1"));
}

void put_array(struct client *client, size_t count)
{
	encode_header(out_of(client), '*', count);
}

void put_map(struct client *client, size_t pairs)
{
	if (client->protocol == 3)
		encode_header(out_of(client), '%', pairs);
	else
		put_array(client, 2 * pairs);
}

void put_push(struct client *client, size_t count)
{
	encode_header(out_of(client), client->protocol == 3 ? '>' : '*', count);
}

void put_pair(struct client *client, const char *name, const char *value)
{
	put_text(client, name);
	put_text(client, value);
}

void put_number_pair(struct client *client, const char *name, int64_t value)
{
	char digits[INTEGER_TEXT_MAX];

	put_text(client, name);
	put_bulk(client, integer_text(digits, value));
}

void put_page(struct client *client, struct buffer *text)
{
	encode_verbatim(out_of(client), client->protocol, "txt", buffer_span(text));
	buffer_free(text);
}

struct open_list put_open_list(struct client *client)
{
	return (struct open_list){ outbox_leave_gap(out_of(client)) };
}

static void close_list(struct client *client, struct outbox_gap gap, char type, size_t count)
{
	char header[ENCODE_HEADER_MAX_BYTES];

	outbox_fill_gap(out_of(client), gap,
			(struct span){ header, encode_header_at(header, type, count) - header });
}

void put_close_map(struct client *client, struct open_list list)
{
	if (client->protocol == 3)
		close_list(client, list.gap, '%', list.count);
	else
		close_list(client, list.gap, '*', 2 * list.count);
}

void put_close_array(struct client *client, struct open_list list)
{
	close_list(client, list.gap, '*', list.count);
}
