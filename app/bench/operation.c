#include "operation.h"
#include "resp/resp.h"

/* Short text is copied as one block of this size; what comes next overwrites the excess. */
#define BLOCK_BYTES 32
#define FIELD_BYTES_MAX sizeof("$16\r\n1234567890123456")
#define ASCII_ZEROS (UINT64_C(0x0101010101010101) * '0')

enum token_kind {
	TOKEN_BYTE,
	TOKEN_KEY,
	TOKEN_VALUE,
	TOKEN_NUMBER,
	TOKEN_RANDOM,
	TOKEN_BAD_RANDOM,
};

struct token {
	enum token_kind kind;
	size_t width; /* once rendered */
	uint64_t limit;
	char byte;
};

unsigned digit_count(uint64_t number)
{
	char text[INTEGER_TEXT_MAX];

	return integer_write_unsigned(text, number) - text;
}

/* It varies along its length, so that bytes out of place do not pass the check. */
void value_append_filler(struct buffer *to, size_t value_bytes)
{
	struct random random = { 0 };

	for (size_t i = STAMP_BYTES; i < value_bytes; i++)
		*(char *)buffer_extend(to, 1) = (char)('A' + random_below(&random, 26));
}

static bool take_prefix(struct span *text, struct span prefix)
{
	if (text->len < prefix.len || memcmp(text->data, prefix.data, prefix.len) != 0)
		return false;
	*text = span_skip(*text, prefix.len);
	return true;
}

static struct token take_random_limit(struct span *word)
{
	const char *end = memmem(word->data, word->len, "__", 2);
	uint64_t limit = 0;

	if (!end ||
	    !integer_parse_unsigned((struct span){ word->data, end - word->data }, &limit) ||
	    limit == 0 || limit > NUMBER_LIMIT)
		return (struct token){ TOKEN_BAD_RANDOM };
	*word = span_skip(*word, end + 2 - word->data);
	return (struct token){ TOKEN_RANDOM, digit_count(limit - 1), limit };
}

static struct token take_token(struct span *word, const struct spelling *spelling)
{
	if (take_prefix(word, SPAN("__key__")))
		return (struct token){ TOKEN_KEY, spelling->key_bytes };
	if (take_prefix(word, SPAN("__value__")))
		return (struct token){ TOKEN_VALUE, spelling->value_bytes };
	if (take_prefix(word, SPAN("__number__")))
		return (struct token){ TOKEN_NUMBER, digit_count(spelling->key_limit - 1) };
	if (take_prefix(word, SPAN("__random:")))
		return take_random_limit(word);
	if (take_prefix(word, SPAN("__random__")))
		return (struct token){ TOKEN_BAD_RANDOM };

	struct token token = { TOKEN_BYTE, 1, .byte = word->data[0] };

	*word = span_skip(*word, 1);
	return token;
}

/* Ends the text so far with a field. */
static void add_field(struct operation *operation, enum field field, size_t width, uint64_t limit)
{
	struct piece *piece = buffer_extend(&operation->pieces, sizeof(*piece));

	*piece = (struct piece){ operation->text.len - operation->pieced_len, field, width, limit };
	operation->pieced_len = operation->text.len;
	operation->room += (piece->text_len < OUTBOX_REFERENCE_MIN_BYTES ? piece->text_len : 0) +
			   FIELD_BYTES_MAX;
}

static void add_key(struct operation *operation, const struct spelling *spelling)
{
	size_t digits = digit_count(spelling->key_limit - 1);
	size_t zeros = spelling->key_bytes - spelling->key_prefix.len - digits;

	buffer_append(&operation->text, spelling->key_prefix);
	while (zeros--)
		buffer_append(&operation->text, SPAN("0"));
	add_field(operation, FIELD_KEY_NUMBER, digits, 0);
}

static void add_token(struct operation *operation, struct token token,
		      const struct spelling *spelling)
{
	if (token.kind == TOKEN_BYTE) {
		buffer_append(&operation->text, (struct span){ &token.byte, 1 });
	} else if (token.kind == TOKEN_KEY) {
		add_key(operation, spelling);
	} else if (token.kind == TOKEN_VALUE) {
		add_field(operation, FIELD_STAMP, MIN(token.width, STAMP_BYTES), 0);
		value_append_filler(&operation->text, token.width);
	} else {
		add_field(operation, token.kind == TOKEN_RANDOM ? FIELD_RANDOM : FIELD_KEY_NUMBER,
			  token.width, token.limit);
	}
}

static int add_word(struct operation *operation, struct span word, const struct spelling *spelling)
{
	struct token last = { TOKEN_BYTE };
	size_t width = 0, token_count = 0;

	for (struct span rest = word; rest.len; token_count++) {
		last = take_token(&rest, spelling);
		if (last.kind == TOKEN_BAD_RANDOM)
			return -EINVAL;
		width += last.width;
	}
	if (token_count == 1 && (last.kind == TOKEN_NUMBER || last.kind == TOKEN_RANDOM)) {
		/* Servers refuse an integer argument that has leading zeros. */
		last.width = 0;
		add_token(operation, last, spelling);
	} else {
		buffer_printf(&operation->text, "$%zu\r\n", width);
		while (word.len)
			add_token(operation, take_token(&word, spelling), spelling);
	}
	buffer_append(&operation->text, SPAN("\r\n"));
	return 0;
}

static void start_command(struct operation *operation, uint32_t word_count)
{
	buffer_printf(&operation->text, "*%u\r\n", word_count);
	operation->command_count++;
}

static void add_plain_word(struct operation *operation, struct span word)
{
	buffer_printf(&operation->text, "$%zu\r\n", word.len);
	buffer_append(&operation->text, word);
	buffer_append(&operation->text, SPAN("\r\n"));
}

void operation_add_words(struct operation *operation, const struct span *words, uint32_t count)
{
	start_command(operation, count);
	for (uint32_t i = 0; i < count; i++)
		add_plain_word(operation, words[i]);
}

void operation_add_delivery(struct operation *operation, struct span command, struct span name,
			    const struct spelling *spelling)
{
	start_command(operation, 3);
	add_plain_word(operation, command);
	add_plain_word(operation, name);
	add_word(operation, SPAN("__value__"), spelling);
}

int operation_add_template(struct operation *operation, const char *line,
			   const struct spelling *spelling, struct buffer *error)
{
	uint32_t count = 0;
	struct span *words = resp_split_line(span_of(line), &count);
	const char *mistake = !words ? "has an unbalanced quote" : !count ? "is empty" : NULL;

	if (!mistake)
		start_command(operation, count);
	for (uint32_t i = 0; !mistake && i < count; i++)
		if (add_word(operation, words[i], spelling) < 0)
			mistake = "needs a limit from 1 to 10^16, as in __random:1000__";
	mem_free(words);
	if (!mistake)
		return 0;
	buffer_printf(error, "--command ");
	buffer_append_quoted(error, span_of(line));
	buffer_printf(error, " %s", mistake);
	return -EINVAL;
}

void operation_seal(struct operation *operation)
{
	add_field(operation, FIELD_NONE, 0, 0);
	memset(buffer_reserve(&operation->text, BLOCK_BYTES), 0, BLOCK_BYTES);
	operation->room += BLOCK_BYTES;
	operation->sealed =
		blob_from((struct span){ operation->text.data, operation->text.len + BLOCK_BYTES });
}

void operation_free(struct operation *operation)
{
	if (operation->sealed)
		blob_release(operation->sealed);
	buffer_free(&operation->text);
	buffer_free(&operation->pieces);
}

static ALWAYS_INLINE char *write_digits(char *to, uint64_t number, unsigned width)
{
	store_u64(to, (last_digits(number) | ASCII_ZEROS) >> 8 * (8 - width));
	return to + width;
}

static NOINLINE char *write_argument(char *to, uint64_t number)
{
	char text[INTEGER_TEXT_MAX];
	struct span digits = integer_text(text, (int64_t)number);

	*to++ = '$';
	to = span_copy(integer_write_unsigned(to, digits.len), SPAN("\r\n"));
	memcpy(to, text, 16);
	return to + digits.len;
}

static ALWAYS_INLINE char *write_number(char *to, uint64_t number, unsigned width)
{
	if (width == 0)
		return write_argument(to, number);
	if (width > 8)
		return write_digits(write_digits(to, number / 100000000, width - 8), number, 8);
	return write_digits(to, number, width);
}

void operation_write(const struct operation *operation, struct outbox *out, uint64_t key,
		     struct random *random)
{
	const char *text = operation->sealed->data;
	char *to = outbox_reserve(out, operation->room);

	for (const struct piece *piece = (const void *)operation->pieces.data;; piece++) {
		if (piece->text_len <= BLOCK_BYTES) {
			memcpy(to, text, BLOCK_BYTES);
			to += piece->text_len;
		} else if (piece->text_len < OUTBOX_REFERENCE_MIN_BYTES) {
			to = span_copy(to, (struct span){ text, piece->text_len });
		} else {
			out->cursor = to;
			outbox_append_blob(out, operation->sealed,
					   (struct span){ text, piece->text_len });
			to = outbox_reserve(out, operation->room);
		}
		text += piece->text_len;

		if (piece->field == FIELD_NONE)
			break;
		if (piece->field == FIELD_KEY_NUMBER) {
			to = write_number(to, key, piece->width);
		} else if (piece->field == FIELD_RANDOM) {
			to = write_number(to, random_below(random, piece->limit), piece->width);
		} else {
			store_u64(to, value_stamp(key));
			to += piece->width;
		}
	}
	out->cursor = to;
}
