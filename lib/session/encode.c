#include "session/encode.h"

#define LINE_PIECE_BYTES KIB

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

void encode_unbroken(struct outbox *out, struct span text)
{
	while (text.len) {
		size_t count = MIN(text.len, LINE_PIECE_BYTES);
		char *at = outbox_reserve(out, count);

		for (size_t i = 0; i < count; i++)
			*at++ = text.data[i] == '\r' || text.data[i] == '\n' ? ' ' : text.data[i];
		out->cursor = at;
		text = span_skip(text, count);
	}
}

void encode_line(struct outbox *out, char type, struct span text)
{
	outbox_append(out, (struct span){ &type, 1 });
	encode_unbroken(out, text);
	outbox_append(out, SPAN("\r\n"));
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
