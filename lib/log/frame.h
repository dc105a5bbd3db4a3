/*
 * The envelope of records between Shrike nodes:
 *
 *	OPCODE_FRAME, varint length, a check byte of the length, CRC-32C, the records
 *
 * A frame is sent with the next one's OPCODE_FRAME already behind it, and is not believed without.
 * So a reader that goes from record to record only ever meets checked bytes.
 */
#pragma once

#include "log/record.h"

#define FRAME_MARK SPAN("\0")
#define FRAME_HEAD_BYTES_MAX (VARINT_BYTES_MAX + 1 + sizeof(uint32_t))

/* Writes what goes between the mark and the records, and returns its end. */
char *frame_write_head(char *to, struct span records);

/*
 * Checks the frame whose mark starts `input`. Returns how many bytes precede its records, 0 if it
 * is incomplete, or -EPROTO.
 */
ssize_t frame_check(struct span input);
