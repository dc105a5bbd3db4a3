/* Floating-point numbers as text, spelled as Redis spells them. */
#pragma once

#include "base/span.h"

#define REAL_TEXT_MAX 32
#define LONG_REAL_TEXT_MAX (5 * KIB)

/* Refuse spaces, trailing bytes, NaN, and what overflows or underflows to zero. */
bool real_parse(struct span text, double *value);
bool long_real_parse(struct span text, long double *value);
/* As for the ends of a range: also takes leading spaces, any magnitude, and no text as zero. */
bool real_parse_leniently(struct span text, double *value);

/* Short text that reads back as the same double, or "nan". It need not be in `text`. */
struct span real_text(char text[REAL_TEXT_MAX], double value);
/* As printf's "%.17g" gives it. */
struct span real_text_in_full(char text[REAL_TEXT_MAX], double value);

/* A finite value with up to 17 decimals and no exponent, as INCRBYFLOAT stores it. */
struct span long_real_text(char text[LONG_REAL_TEXT_MAX], long double value);
