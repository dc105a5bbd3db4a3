/*
 * The longest common subsequence, 64 cells at a time (Crochemore, Iliopoulos, Pinzon and Reid).
 * Along a row of the usual table the length rises by 0 or 1, so a row is kept as one bit a cell:
 * bit j of row i is clear where the first i bytes of `a` share more with j + 1 bytes of `b` than
 * with j.
 */
#include "commands/string/strings.h"

#define WORD_BITS 64
#define BYTE_VALUES 256

struct comparison {
	struct span a, b;
	size_t row_words;
	uint64_t *rows; /* a.len + 1 of them */
};

struct request {
	bool length_only, positions, match_lengths;
	int64_t shortest_match;
};

/* Bytes that the two strings have in a row. */
struct match {
	size_t a_start, b_start, len;
};

static void fill_row(uint64_t *row, const uint64_t *above, const uint64_t *equal, size_t words)
{
	uint64_t carry = 0;

	for (size_t i = 0; i < words; i++) {
		unsigned __int128 sum = (unsigned __int128)above[i] + (above[i] & equal[i]) + carry;

		row[i] = (uint64_t)sum | (above[i] & ~equal[i]);
		carry = sum >> WORD_BITS;
	}
}

/* Returns false if there is no memory for the table. */
static bool fill_rows(struct comparison *table)
{
	const uint8_t *a = (const uint8_t *)table->a.data, *b = (const uint8_t *)table->b.data;
	/* Each byte of `a` has a mask of its places in `b`. Mask 0 collects all other bytes. */
	uint16_t mask_of[BYTE_VALUES] = { 0 };
	size_t mask_count = 1, words = table->row_words, row_count = table->a.len + 1;

	for (size_t i = 0; i < table->a.len; i++)
		if (!mask_of[a[i]])
			mask_of[a[i]] = mask_count++;
	table->rows = mem_try_realloc(NULL, (row_count + mask_count) * words * sizeof(uint64_t));
	if (!table->rows)
		return false;

	uint64_t *masks = table->rows + row_count * words;

	memset(masks, 0, mask_count * words * sizeof(uint64_t));
	for (size_t j = 0; j < table->b.len; j++)
		masks[mask_of[b[j]] * words + j / WORD_BITS] |= UINT64_C(1) << j % WORD_BITS;
	memset(table->rows, 0xff, words * sizeof(uint64_t));
	for (size_t i = 0; i < table->a.len; i++)
		fill_row(table->rows + (i + 1) * words, table->rows + i * words,
			 masks + mask_of[a[i]] * words, words);
	return true;
}

static size_t common_length(const struct comparison *table)
{
	size_t len = 0;

	for (size_t i = 0; i < table->row_words; i++)
		len += __builtin_popcountll(~table->rows[table->a.len * table->row_words + i]);
	return len;
}

/* Steps from a match to the one before it. Start at the strings' ends. */
static bool previous_match(const struct comparison *table, struct match *match)
{
	size_t i = match->a_start, j = match->b_start;

	while (i && j && table->a.data[i - 1] != table->b.data[j - 1]) {
		uint64_t word = table->rows[i * table->row_words + (j - 1) / WORD_BITS];

		if (word >> (j - 1) % WORD_BITS & 1)
			j--;
		else
			i--;
	}
	for (match->len = 0; i && j && table->a.data[i - 1] == table->b.data[j - 1]; i--, j--)
		match->len++;
	match->a_start = i;
	match->b_start = j;
	return match->len;
}

static void reply_subsequence(struct call *call, const struct comparison *table)
{
	struct match match = { table->a.len, table->b.len };
	size_t len = common_length(table), at = len;
	char *text = mem_alloc(len + 1);

	while (previous_match(table, &match)) {
		at -= match.len;
		memcpy(text + at, table->a.data + match.a_start, match.len);
	}
	reply_bulk(call, (struct span){ text, len });
	mem_free(text);
}

static void reply_ends(struct call *call, size_t start, size_t len)
{
	reply_array(call, 2);
	reply_integer(call, start);
	reply_integer(call, start + len - 1);
}

static void reply_positions(struct call *call, const struct comparison *table,
			    const struct request *request)
{
	struct match match = { table->a.len, table->b.len };
	size_t count = 0;

	reply_map(call, 2);
	reply_text(call, "matches");

	struct outbox_gap gap = reply_open(call);

	while (previous_match(table, &match)) {
		if ((int64_t)match.len < request->shortest_match)
			continue;
		reply_array(call, 2 + request->match_lengths);
		reply_ends(call, match.a_start, match.len);
		reply_ends(call, match.b_start, match.len);
		if (request->match_lengths)
			reply_integer(call, match.len);
		count++;
	}
	reply_close_array(call, gap, count);
	reply_text(call, "len");
	reply_integer(call, common_length(table));
}

static bool read_request(struct call *call, struct request *request)
{
	for (uint32_t i = 3; i < call->argc && !call_failed(call); i++) {
		if (argument_is(call, i, "len"))
			request->length_only = true;
		else if (argument_is(call, i, "idx"))
			request->positions = true;
		else if (argument_is(call, i, "withmatchlen"))
			request->match_lengths = true;
		else if (argument_is(call, i, "minmatchlen") && i + 1 < call->argc)
			argument_integer(call, ++i, &request->shortest_match);
		else
			reply_error(call, ERROR_SYNTAX);
	}
	if (!call_failed(call) && request->length_only && request->positions)
		reply_error(call,
			    "ERR If you want both the length and indexes, please just use IDX.");
	return !call_failed(call);
}

/* The limit is Redis's, for a table of four bytes a cell. Here it mainly bounds the time. */
static bool compare(struct call *call, struct comparison *table)
{
	size_t cells_max = call->node->settings.bulk_bytes_max / sizeof(uint32_t);

	table->row_words = table->b.len / WORD_BITS + 1;
	if (table->a.len + 1 > cells_max / (table->b.len + 1))
		reply_error(call, "ERR Insufficient memory, transient memory for LCS exceeds "
				  "proto-max-bulk-len");
	else if (!fill_rows(table))
		reply_error(call,
			    "ERR Insufficient memory, failed allocating transient memory for LCS");
	return table->rows;
}

static void longest_common_subsequence(struct call *call)
{
	const struct entry *a = call_read(call, 1, TYPE_ANY), *b = call_read(call, 2, TYPE_ANY);
	struct request request = { 0 };

	if ((a && a->type != TYPE_STRING) || (b && b->type != TYPE_STRING)) {
		reply_error(call, "ERR The specified keys must contain string values");
		return;
	}

	struct comparison table = { string_or_empty(a), string_or_empty(b) };

	if (!read_request(call, &request) || !compare(call, &table))
		return;
	if (request.length_only)
		reply_integer(call, common_length(&table));
	else if (request.positions)
		reply_positions(call, &table, &request);
	else
		reply_subsequence(call, &table);
	mem_free(table.rows);
}

const struct command string_lcs_commands[] = {
	{ "lcs", longest_common_subsequence, .arity = -3, .flags = CMD_READ,
	  .categories = ACL_STRING, .keys = { KEY_RANGE(1, 1, 1, KEY_RO | KEY_ACCESS) },
	  .syntax = "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
	  .summary = "Works out the longest subsequence that two strings share." },
	{ 0 },
};
