#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/integer.h"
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

bool real_parse(struct span text, double *value)
{
	char copy[LONG_REAL_TEXT_MAX], *end;

	if (!terminate(copy, text))
		return false;
	*value = strtod(copy, &end);
	return end == copy + text.len && in_range(*value);
}

bool long_real_parse(struct span text, long double *value)
{
	char copy[LONG_REAL_TEXT_MAX], *end;

	if (!terminate(copy, text))
		return false;
	*value = strtold(copy, &end);
	return end == copy + text.len && in_range(*value);
}

struct span real_text(char text[REAL_TEXT_MAX], double value)
{
	if (isnan(value))
		return SPAN("nan");
	if (value != 0 && fabs(value) < 0x1p62 && value == trunc(value))
		return integer_text(text, (int64_t)value);
	for (int digits = 15; digits <= 17; digits++) {
		snprintf(text, REAL_TEXT_MAX, "%.*g", digits, value);
		if (strtod(text, NULL) == value)
			break;
	}
	return span_of(text);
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
