/* Setting, reading, counting and finding single bits. */
#include "commands/bitmap/bitmap.h"

/* The ends of a range, as a command gives them. */
struct bounds {
	int64_t first, last;
	unsigned unit_bits;
};

#define WHOLE_STRING ((struct bounds){ 0, -1, 8 })

bool argument_bit_offset(struct call *call, uint32_t index, unsigned field_width, uint64_t *offset)
{
	struct span text = call->argv[index];
	bool in_fields = field_width && text.len && text.data[0] == '#';
	int64_t bits;

	if (!integer_parse(span_skip(text, in_fields), &bits) || bits < 0 ||
	    __builtin_mul_overflow(bits, in_fields ? field_width : 1, &bits) ||
	    bits / 8 >= string_bytes_max(call)) {
		reply_error(call, "ERR bit offset is not an integer or out of range");
		return false;
	}
	*offset = bits;
	return true;
}

char *bitmap_extend(struct key *key, uint64_t bits, bool *grew)
{
	size_t len = string_or_empty(key->entry).len;

	*grew = bits_to_bytes(bits) > len;
	return key_edit_string(key, MAX(len, bits_to_bytes(bits)));
}

static void set_bit(struct call *call)
{
	uint64_t offset;
	int64_t bit;
	struct key key;
	bool grew;

	if (!argument_bit_offset(call, 2, 0, &offset) ||
	    !argument_in_range(call, 3, 0, 1, "ERR bit is not an integer or out of range", &bit) ||
	    !call_open(call, &key, 1, TYPE_STRING, OPEN_WRITE) ||
	    !string_check_room(call, key.entry, bits_to_bytes(offset + 1)))
		return;

	char *byte = bitmap_extend(&key, offset + 1, &grew) + offset / 8;
	unsigned mask = 0x80 >> offset % 8;
	bool old = *byte & mask;

	if (old != bit)
		*byte ^= mask;
	if (old != bit || grew)
		call_changed(call, &key, EVENT_STRING, "setbit");
	reply_integer(call, old);
}

static void get_bit(struct call *call)
{
	uint64_t offset;

	if (!argument_bit_offset(call, 2, 0, &offset))
		return;

	const struct entry *entry = call_read(call, 1, TYPE_STRING);

	if (!call_failed(call))
		reply_integer(call, bits_get(string_or_empty(entry), offset, 1));
}

/* These two leave their result alone if the command has no such argument. */
static bool read_end(struct call *call, uint32_t index, int64_t *end)
{
	return index >= call->argc || argument_integer(call, index, end);
}

static bool read_unit(struct call *call, uint32_t index, unsigned *unit_bits)
{
	if (index >= call->argc || argument_is(call, index, "byte"))
		return true;
	if (argument_is(call, index, "bit"))
		*unit_bits = 1;
	else
		reply_error(call, ERROR_SYNTAX);
	return !call_failed(call);
}

/* Returns whether the range holds any bit. */
static bool resolve(struct bounds bounds, struct span value, struct bit_range *range)
{
	if (!range_clamp(&bounds.first, &bounds.last, value.len * 8 / bounds.unit_bits))
		return false;
	*range = (struct bit_range){ bounds.first * bounds.unit_bits,
				     (bounds.last + 1) * bounds.unit_bits };
	return true;
}

static void count_bits(struct call *call)
{
	struct bounds bounds = WHOLE_STRING;
	struct bit_range range;

	if (call->argc == 3 || call->argc > 5) {
		reply_error(call, ERROR_SYNTAX);
		return;
	}
	if (!read_end(call, 2, &bounds.first) || !read_end(call, 3, &bounds.last) ||
	    !read_unit(call, 4, &bounds.unit_bits))
		return;

	struct span value = string_or_empty(call_read(call, 1, TYPE_STRING));

	if (call_failed(call))
		return;
	if (range_is_backwards(bounds.first, bounds.last) || !resolve(bounds, value, &range))
		reply_integer(call, 0);
	else
		reply_integer(call, bits_count(value, range));
}

static int64_t position_of(bool bit, const struct entry *entry, struct bounds bounds, bool has_last)
{
	struct bit_range range;

	if (!entry)
		return bit ? -1 : 0;
	if (!resolve(bounds, entry_value(entry), &range))
		return -1;

	uint64_t position = bits_find(entry_value(entry), range, bit);

	/* A search that names no last place goes on into the zeroes after the string. */
	return position < range.end || (!bit && !has_last) ? (int64_t)position : -1;
}

static void find_bit(struct call *call)
{
	struct bounds bounds = WHOLE_STRING;
	int64_t bit;

	if (!argument_integer(call, 2, &bit))
		return;
	if (bit != 0 && bit != 1)
		reply_error(call, "ERR The bit argument must be 1 or 0.");
	else if (call->argc > 6)
		reply_error(call, ERROR_SYNTAX);
	if (call_failed(call) || !read_end(call, 3, &bounds.first) ||
	    !read_unit(call, 5, &bounds.unit_bits) || !read_end(call, 4, &bounds.last))
		return;

	const struct entry *entry = call_read(call, 1, TYPE_STRING);

	if (!call_failed(call))
		reply_integer(call, position_of(bit, entry, bounds, call->argc > 4));
}

/* The second argument of BITCOUNT and BITPOS is no bit offset, but a wrong guess does no harm. */
static bool prefetch_bit(const void *entry, const struct span *argv, uint32_t argc,
			 unsigned round UNUSED)
{
	uint64_t offset;

	if (((const struct entry *)entry)->form != FORM_BLOB)
		return false;
	prefetch_line(entry_blob(entry));
	if (argc > 2 && integer_parse_unsigned(argv[2], &offset))
		prefetch_line((const void *)((uintptr_t)(entry_blob(entry) + 1) + offset / 8));
	return false;
}

#define READS_BITS                                          \
	.prefetch = prefetch_bit, .categories = ACL_BITMAP, \
	.keys = { KEY_AT(1, KEY_RO | KEY_ACCESS) }

const struct command bitmap_bit_commands[] = {
	{ "setbit", set_bit, .arity = 4, .flags = CMD_WRITE | CMD_DENY_OOM,
	  .categories = ACL_BITMAP, .keys = { KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE) },
	  .prefetch = prefetch_bit, .syntax = "key offset value",
	  .summary = "Writes one bit of a string, and answers with the old one." },
	{ "getbit", get_bit, .arity = 3, .flags = CMD_READ | CMD_FAST, READS_BITS,
	  .syntax = "key offset", .summary = "Reads one bit of a string." },
	{ "bitcount", count_bits, .arity = -2, .flags = CMD_READ, READS_BITS,
	  .syntax = "key [start end [BYTE | BIT]]",
	  .summary = "Tells how many bits of a string, or of a range, are 1." },
	{ "bitpos", find_bit, .arity = -3, .flags = CMD_READ, READS_BITS,
	  .syntax = "key bit [start [end [BYTE | BIT]]]",
	  .summary = "Tells where a 0 or a 1 first occurs in a string, or in a range." },
	{ 0 },
};
