/* What the files of the bitmap family share. */
#pragma once

#include "commands/bitmap/bits.h"
#include "commands/key/key.h"
#include "commands/string/range.h"

/*
 * Reads a bit's position, or replies with an error. Where `field_width` is not 0, "#n" is the
 * position of the nth field.
 */
bool argument_bit_offset(struct call *call, uint32_t index, unsigned field_width, uint64_t *offset);

/* Makes a string at least this long and returns it for writing. `*grew` tells if it had to. */
char *bitmap_extend(struct key *key, uint64_t bits, bool *grew);

extern const struct command bitmap_bit_commands[], bitmap_field_commands[], bitmap_bitop_commands[];
