#pragma once

#include "base/span.h"

/*
 * Redis's patterns: `*`, `?`, `[a-c]`, `[^a]` and `\` to escape. Takes at most the product of the
 * two lengths, and no stack. Empty text matches only the empty pattern.
 */
bool glob_match(struct span pattern, struct span text);
bool glob_match_nocase(struct span pattern, struct span text);

/* Whether the pattern has no special character, and so matches only itself. */
bool glob_is_literal(struct span pattern);

/* Matching may try what lies between two stars at every byte of a text, so that has a limit. */
#define GLOB_STRETCH_BYTES_MAX (4 * KIB)
bool glob_is_too_costly(struct span pattern);
