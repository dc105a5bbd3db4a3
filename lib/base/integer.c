#include "base/integer.h"

bool integer_parse_unsigned(struct span text, uint64_t *value)
{
	uint64_t result = 0;

	if (text.len == 0 || text.len > INTEGER_TEXT_MAX || (text.data[0] == '0' && text.len > 1))
		return false;
	for (size_t i = 0; i < text.len; i++) {
		unsigned digit = (uint8_t)text.data[i] - '0';

		if (digit > 9)
			return false;
		if (LIKELY(i < INTEGER_TEXT_MAX - 1))
			result = result * 10 + digit;
		else if (__builtin_mul_overflow(result, 10, &result) ||
			 __builtin_add_overflow(result, digit, &result))
			return false;
	}
	*value = result;
	return true;
}

bool integer_parse(struct span text, int64_t *value)
{
	bool negative = text.len && text.data[0] == '-';
	uint64_t magnitude;

	if (!integer_parse_unsigned(span_skip(text, negative), &magnitude) ||
	    magnitude - negative > INT64_MAX)
		return false;
	*value = (int64_t)(negative ? -magnitude : magnitude);
	return true;
}

static unsigned count_digits(uint64_t value)
{
	unsigned digits = 1;

	for (; value >= 10000; value /= 10000)
		digits += 4;
	return digits + (value >= 10) + (value >= 100) + (value >= 1000);
}

#define TENS(t) t "0" t "1" t "2" t "3" t "4" t "5" t "6" t "7" t "8" t "9"

char *integer_write_long(char *to, uint64_t value)
{
	static const char pairs[] = TENS("0") TENS("1") TENS("2") TENS("3") TENS("4") TENS("5")
		TENS("6") TENS("7") TENS("8") TENS("9");
	char *end = to + count_digits(value);
	char *at = end;

	for (; value >= 10; value /= 100) {
		at -= 2;
		memcpy(at, pairs + value % 100 * 2, 2);
	}
	if (at != to)
		*to = (char)('0' + value);
	return end;
}

char *integer_write(char *to, int64_t value)
{
	if (value >= 0)
		return integer_write_unsigned(to, value);
	*to = '-';
	return integer_write_unsigned(to + 1, -(uint64_t)value);
}
