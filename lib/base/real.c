#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/integer.h"
#include "base/mem.h"
#include "base/real.h"

static bool terminate(char copy[LONG_REAL_TEXT_MAX], struct span text)
{
	if (text.len == 0 || text.len >= LONG_REAL_TEXT_MAX || isspace((uint8_t)text.data[0]))
		return false;
	*span_copy(copy, text) = '\0';
	errno = 0;
	return true;
}

static bool in_range(long double value)
{
	return !isnan(value) && !(errno == ERANGE && (isinf(value) || value == 0));
}

#define DECIMALS_MAX 19
#define EXACT_DIGITS_MAX (UINT64_C(1) << 53)

static uint64_t scale_of(size_t decimals)
{
	static const double scales[DECIMALS_MAX + 1] = { 1e0,  1e1,  1e2,  1e3,	 1e4,  1e5,  1e6,
							 1e7,  1e8,  1e9,  1e10, 1e11, 1e12, 1e13,
							 1e14, 1e15, 1e16, 1e17, 1e18, 1e19 };

	return (uint64_t)scales[decimals];
}

/*
 * A quotient of exact operands is correctly rounded. Digits too many for a double are exact as a
 * long double, and rounding that again goes wrong only if it lies midway between two doubles.
 */
static bool divide(uint64_t digits, uint64_t scale, double *value)
{
	if (digits <= EXACT_DIGITS_MAX) {
		*value = (double)digits / (double)scale;
		return true;
	}

	long double quotient = (long double)digits / scale;

	*value = (double)quotient;
	return (load_u64(&quotient) & 0x7ff) != 0x400;
}

/* Digits with perhaps a point. False also for some that are valid. */
static bool parse_plain(struct span text, double *value)
{
	bool negative = text.len && text.data[0] == '-';
	size_t decimals = 0;
	uint64_t digits = 0;

	text = span_skip(text, negative);
	if (text.len == 0)
		return false;
	for (size_t i = 0; i < text.len; i++) {
		unsigned digit = (uint8_t)text.data[i] - '0';

		if (LIKELY(digit <= 9 && digits < UINT64_MAX / 10 && i < REAL_TEXT_MAX))
			digits = digits * 10 + digit;
		else if (text.data[i] == '.' && !decimals && i + 1 < text.len)
			decimals = text.len - 1 - i;
		else
			return false;
	}
	if (!decimals)
		*value = (double)digits;
	else if (decimals > DECIMALS_MAX || !divide(digits, scale_of(decimals), value))
		return false;
	if (negative)
		*value = -*value;
	return true;
}

static NOINLINE bool parse_any(struct span text, double *value)
{
	char copy[LONG_REAL_TEXT_MAX], *end;

	if (!terminate(copy, text))
		return false;
	*value = strtod(copy, &end);
	return end == copy + text.len && in_range(*value);
}

bool real_parse(struct span text, double *value)
{
	return parse_plain(text, value) || parse_any(text, value);
}

bool real_parse_leniently(struct span text, double *value)
{
	if (real_parse(text, value))
		return true;

	char *copy = mem_strdup(text), *end;

	*value = strtod(copy, &end);

	bool valid = !*end && !isnan(*value);

	mem_free(copy);
	return valid;
}

bool long_real_parse(struct span text, long double *value)
{
	char copy[LONG_REAL_TEXT_MAX], *end;

	if (!terminate(copy, text))
		return false;
	*value = strtold(copy, &end);
	return end == copy + text.len && in_range(*value);
}

/*
 * Digits come from Grisu2 (Loitsch, "Printing Floating-Point Numbers Quickly and Accurately with
 * Integers", 2010). They always read back exactly, but about one value in a thousand gets more of
 * them than it needs. Redis's do too, so a printer of shortest digits would not match it.
 */

#define POWER_FIRST (-308)
#define POWER_STEP 8
#define SCALED_EXPONENT_MIN (-60)

/* bits * 2^exponent */
struct binary {
	uint64_t bits;
	int exponent;
};

/* digits * 10^exponent */
struct decimal {
	uint64_t digits;
	int exponent;
};

/* An x87 long double is a 64-bit significand and then a biased exponent. */
static struct binary power_of_ten(int index)
{
	static const long double powers[] = {
		1e-308L, 1e-300L, 1e-292L, 1e-284L, 1e-276L, 1e-268L, 1e-260L, 1e-252L, 1e-244L,
		1e-236L, 1e-228L, 1e-220L, 1e-212L, 1e-204L, 1e-196L, 1e-188L, 1e-180L, 1e-172L,
		1e-164L, 1e-156L, 1e-148L, 1e-140L, 1e-132L, 1e-124L, 1e-116L, 1e-108L, 1e-100L,
		1e-92L,	 1e-84L,  1e-76L,  1e-68L,  1e-60L,  1e-52L,  1e-44L,  1e-36L,	1e-28L,
		1e-20L,	 1e-12L,  1e-4L,   1e4L,    1e12L,   1e20L,   1e28L,   1e36L,	1e44L,
		1e52L,	 1e60L,	  1e68L,   1e76L,   1e84L,   1e92L,   1e100L,  1e108L,	1e116L,
		1e124L,	 1e132L,  1e140L,  1e148L,  1e156L,  1e164L,  1e172L,  1e180L,	1e188L,
		1e196L,	 1e204L,  1e212L,  1e220L,  1e228L,  1e236L,  1e244L,  1e252L,	1e260L,
		1e268L,	 1e276L,  1e284L,  1e292L,  1e300L,  1e308L,  1e316L,  1e324L,	1e332L
	};
	const char *bytes = (const char *)&powers[index];

	return (struct binary){ load_u64(bytes), (uint16_t)load_u32(bytes + 8) - 16383 - 63 };
}

static uint64_t rounded_product(uint64_t a, uint64_t b)
{
	return ((unsigned __int128)a * b + (UINT64_C(1) << 63)) >> 64;
}

/*
 * The fewest leading digits of `upper`, a number with `point` fractional bits, that lie within
 * `width` of it; then lowered, within that width, towards the value `distance` below it.
 */
static struct decimal cut_digits(uint64_t upper, int point, uint64_t width, uint64_t distance)
{
	uint64_t unit = UINT64_C(1) << point, rest = upper & (unit - 1);
	struct decimal result = { upper >> point, 0 };

	while (result.digits >= 10 && rest + result.digits % 10 * unit <= width) {
		rest += result.digits % 10 * unit;
		unit *= 10;
		result = (struct decimal){ result.digits / 10, result.exponent + 1 };
	}
	while (rest > width) {
		rest *= 10;
		width *= 10;
		distance *= 10;
		result = (struct decimal){ result.digits * 10 + (rest >> point),
					   result.exponent - 1 };
		rest &= unit - 1;
	}
	while (rest < distance && width - rest >= unit &&
	       (rest + unit < distance || distance - rest > rest + unit - distance)) {
		result.digits--;
		rest += unit;
	}
	return result;
}

static struct decimal without_zeroes(struct decimal number)
{
	while (number.exponent < 0 && number.digits % 10 == 0)
		number = (struct decimal){ number.digits / 10, number.exponent + 1 };
	return number;
}

/* The value is finite and above zero. */
static struct decimal to_decimal(double value)
{
	/* Thousandths are never so near a midpoint between doubles that Grisu2 would miss them. */
	if (value < 1e9) {
		int64_t thousandths = (int64_t)(value * 1000 + 0.5);

		if ((double)thousandths / 1000 == value)
			return without_zeroes((struct decimal){ thousandths, -3 });
	}

	uint64_t raw = load_u64(&value), hidden = UINT64_C(1) << 52, fraction = raw & (hidden - 1);
	int biased = (int)(raw >> 52);
	uint64_t bits = biased ? fraction | hidden : fraction;
	int shift = __builtin_clzll(bits), exponent = MAX(biased, 1) - 1075 - shift;
	/* Whatever lies between the midpoints to its neighbours reads back as this value. */
	uint64_t middle = bits << shift, half = UINT64_C(1) << (shift - 1);
	uint64_t upper = middle + half, lower = middle - (fraction ? half : half / 2);
	int index = ((int)((SCALED_EXPONENT_MIN - 1 - exponent) * (M_LN2 / M_LN10)) - POWER_FIRST) /
		    POWER_STEP;

	while (exponent + power_of_ten(index).exponent + 64 < SCALED_EXPONENT_MIN)
		index++;

	struct binary power = power_of_ten(index);

	/* Each product may be half a unit out, so the interval is narrowed. */
	upper = rounded_product(upper, power.bits) - 1;
	lower = rounded_product(lower, power.bits) + 1;

	struct decimal result = cut_digits(upper, -(exponent + power.exponent + 64), upper - lower,
					   upper - rounded_product(middle, power.bits));

	result.exponent -= POWER_FIRST + index * POWER_STEP;
	return result;
}

static char *write_zeroes(char *to, int count)
{
	memset(to, '0', count);
	return to + count;
}

/* Digits with a point after the first `whole` of them, unless that is all. */
static char *write_with_point(char *to, struct span digits, int whole)
{
	to = span_copy(to, (struct span){ digits.data, whole });
	if ((size_t)whole < digits.len)
		*to++ = '.';
	return span_copy(to, span_skip(digits, whole));
}

/* The same, or after a point and zeroes if none of them is whole. */
static char *write_fraction(char *to, struct span digits, int whole)
{
	return whole > 0 ? write_with_point(to, digits, whole)
			 : span_copy(write_zeroes(span_copy(to, SPAN("0.")), -whole), digits);
}

static char *write_decimal(char *to, struct decimal number)
{
	char text[INTEGER_TEXT_MAX];
	struct span digits = integer_text(text, (int64_t)number.digits);
	int whole = (int)digits.len + number.exponent, magnitude = abs(whole - 1);

	if (number.exponent >= 0 && number.exponent < 8)
		return write_zeroes(span_copy(to, digits), number.exponent);
	if (number.exponent < 0 && (number.exponent > -7 || magnitude < 4))
		return write_fraction(to, digits, whole);
	to = span_copy(write_with_point(to, digits, 1), whole > 0 ? SPAN("e+") : SPAN("e-"));
	return integer_write_unsigned(to, magnitude);
}

struct span real_text(char text[REAL_TEXT_MAX], double value)
{
	if (value == 0)
		return signbit(value) ? SPAN("-0") : SPAN("0");
	if (fabs(value) <= 0x1p62 && value == (double)(int64_t)value)
		return integer_text(text, (int64_t)value);
	if (isnan(value))
		return SPAN("nan");
	if (isinf(value))
		return value < 0 ? SPAN("-inf") : SPAN("inf");
	text[0] = '-';
	return (struct span){ text,
			      write_decimal(text + (value < 0), to_decimal(fabs(value))) - text };
}

/* Exactly rounded to 17 digits, with ties to even. The value is from 0.001 to 2^52. */
static struct decimal to_full_decimal(double value)
{
	uint64_t raw = load_u64(&value), hidden = UINT64_C(1) << 52;
	int point = 1075 - (int)(raw >> 52);
	/* The right number, or one too few. */
	int decimals = 16 - (int)floor((53 - point) * (M_LN2 / M_LN10));
	unsigned __int128 scaled =
		(unsigned __int128)((raw & (hidden - 1)) | hidden) * scale_of(decimals);

	if (scaled >> point < scale_of(16)) {
		scaled *= 10;
		decimals++;
	}
	scaled += (UINT64_C(1) << (point - 1)) - 1 + (scaled >> point & 1);
	return without_zeroes((struct decimal){ scaled >> point, -decimals });
}

struct span real_text_in_full(char text[REAL_TEXT_MAX], double value)
{
	char room[INTEGER_TEXT_MAX];

	if (fabs(value) < 0x1p53 && value == trunc(value))
		return real_text(text, value);
	if (!(fabs(value) >= 0.001 && fabs(value) < 0x1p52))
		return (struct span){ text, snprintf(text, REAL_TEXT_MAX, "%.17g", value) };

	struct decimal number = to_full_decimal(fabs(value));
	struct span digits = integer_text(room, (int64_t)number.digits);

	text[0] = '-';
	return (struct span){ text, write_fraction(text + (value < 0), digits,
						   (int)digits.len + number.exponent) -
					    text };
}

struct span long_real_text(char text[LONG_REAL_TEXT_MAX], long double value)
{
	struct span result = { text, snprintf(text, LONG_REAL_TEXT_MAX, "%.17Lf", value) };

	while (text[result.len - 1] == '0')
		result.len--;
	if (text[result.len - 1] == '.')
		result.len--;
	return span_equal(result, SPAN("-0")) ? SPAN("0") : result;
}
