#include "base/glob.h"

static char fold(char c, bool nocase)
{
	return nocase ? ascii_lower(c) : c;
}

/* `*at` is just past the opening bracket. A class with no closing bracket ends with the pattern. */
static bool class_has(struct span pattern, size_t *at, char c, bool nocase)
{
	const char *p = pattern.data;
	size_t i = *at;
	bool negated = i < pattern.len && p[i] == '^';
	bool found = false;

	for (i += negated; i < pattern.len && p[i] != ']'; i++) {
		if (p[i] == '\\' && i + 1 < pattern.len) {
			found |= p[++i] == c;
		} else if (i + 2 < pattern.len && p[i + 1] == '-') {
			char low = fold(MIN(p[i], p[i + 2]), nocase);
			char high = fold(MAX(p[i], p[i + 2]), nocase);

			found |= fold(c, nocase) >= low && fold(c, nocase) <= high;
			i += 2;
		} else {
			found |= fold(p[i], nocase) == fold(c, nocase);
		}
	}
	*at = MIN(i + 1, pattern.len);
	return found != negated;
}

/* Matches one character against the element at `*at`, which is not a star, and steps past it. */
static bool element_matches(struct span pattern, size_t *at, char c, bool nocase)
{
	char element = pattern.data[(*at)++];

	if (element == '?')
		return true;
	if (element == '[')
		return class_has(pattern, at, c, nocase);
	if (element == '\\' && *at < pattern.len)
		element = pattern.data[(*at)++];
	return fold(element, nocase) == fold(c, nocase);
}

/* Only the latest star ever needs to take more text, so one point to return to is enough. */
static bool match(struct span pattern, struct span text, bool nocase)
{
	size_t at = 0, after_star = 0, star_end = 0;

	if (text.len == 0)
		return pattern.len == 0;
	for (size_t i = 0; i < text.len;) {
		if (at < pattern.len && pattern.data[at] == '*') {
			after_star = ++at;
			star_end = i;
			if (at == pattern.len)
				return true;
		} else if (at < pattern.len &&
			   element_matches(pattern, &at, text.data[i], nocase)) {
			i++;
		} else if (after_star) {
			at = after_star;
			i = ++star_end;
		} else {
			return false;
		}
	}
	while (at < pattern.len && pattern.data[at] == '*')
		at++;
	return at == pattern.len;
}

bool glob_match(struct span pattern, struct span text)
{
	return match(pattern, text, false);
}

bool glob_match_nocase(struct span pattern, struct span text)
{
	return match(pattern, text, true);
}

bool glob_is_literal(struct span pattern)
{
	for (size_t i = 0; i < pattern.len; i++)
		if (pattern.data[i] && strchr("*?[\\", pattern.data[i]))
			return false;
	return true;
}

bool glob_is_too_costly(struct span pattern)
{
	for (size_t at = 0, after_star = 0; at < pattern.len;) {
		if (pattern.data[at] == '*')
			after_star = ++at;
		else
			element_matches(pattern, &at, '\0', false);
		if (after_star && at - after_star > GLOB_STRETCH_BYTES_MAX)
			return true;
	}
	return false;
}
