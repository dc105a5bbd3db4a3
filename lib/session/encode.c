#include "session/encode.h"

void encode_bulk_across(struct outbox *out, struct span bytes)
{
	encode_header(out, '$', bytes.len);
	outbox_append(out, bytes);
	outbox_append(out, SPAN("\r\n"));
}

void encode_blob(struct outbox *out, struct blob *blob, struct span part)
{
	encode_header(out, '$', part.len);
	outbox_append_blob(out, blob, part);
	outbox_append(out, SPAN("\r\n"));
}

void encode_line(struct outbox *out, char type, struct span text)
{
	char *at = outbox_reserve(out, text.len + 3);

	*at++ = type;
	for (size_t i = 0; i < text.len; i++)
		*at++ = text.data[i] == '\r' || text.data[i] == '\n' ? ' ' : text.data[i];
	out->cursor = encode_crlf(at);
}

void encode_double(struct outbox *out, unsigned protocol, double value)
{
	char text[REAL_TEXT_MAX];

	if (protocol == 2)
		encode_bulk(out, real_text(text, value));
	else
		encode_line(out, ',', real_text(text, value));
}

void encode_verbatim(struct outbox *out, unsigned protocol, const char *format, struct span text)
{
	if (protocol == 2) {
		encode_bulk(out, text);
		return;
	}
	encode_header(out, '=', text.len + 4);
	outbox_append(out, (struct span){ format, 3 });
	outbox_append(out, SPAN(":"));
	outbox_append(out, text);
	outbox_append(out, SPAN("\r\n"));
}
