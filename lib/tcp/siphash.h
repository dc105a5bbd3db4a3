#pragma once

#include "base/base.h"

#define SIPHASH_KEY_BYTES 16

/* SipHash-2-4 of a message whose length is a multiple of eight. */
uint64_t siphash_words(const uint8_t key[SIPHASH_KEY_BYTES], const void *message, size_t len);
