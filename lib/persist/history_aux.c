/* A history's place in an image, in the fields that Redis uses for it. */
#include <ctype.h>

#include "persist/image/image.h"
#include "persist/journal.h"

void history_save_aux(struct image_save *save, struct call *call)
{
	const struct journal *journal = journal_of(call->node);
	char text[INTEGER_TEXT_MAX];

	if (!journal->history.kept)
		return;
	journal_commit(call);

	struct log_point end = log_end(journal->log);

	image_save_aux(save, "repl-stream-db", integer_text(text, MAX(end.db, 0)));
	image_save_aux(save, "repl-id", span_of(journal->history.id));
	image_save_aux(save, "repl-offset", integer_text(text, (int64_t)end.offset));
}

static bool is_id(struct span text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!isxdigit((unsigned char)text.data[i]))
			return false;
	return text.len == HISTORY_ID_DIGITS;
}

void history_read_aux(struct history_mark *mark, struct span name, struct span value)
{
	int64_t number;
	bool is_count = integer_parse(value, &number) && number >= 0;

	if (span_is(name, "repl-id") && is_id(value)) {
		span_copy(mark->id, value);
	} else if (span_is(name, "repl-offset") && is_count) {
		mark->has_offset = true;
		mark->offset = number;
	} else if (span_is(name, "repl-stream-db") && is_count) {
		mark->db = (int)MIN(number, INT32_MAX);
	}
}
