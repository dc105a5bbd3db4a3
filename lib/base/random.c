#include <stdlib.h>

#include "base/random.h"

void random_secret(void *bytes, size_t len)
{
	arc4random_buf(bytes, len);
}

void random_hex(char *text, size_t digits)
{
	random_secret(text, digits);
	for (size_t i = 0; i < digits; i++)
		text[i] = "0123456789abcdef"[text[i] & 0xf];
	text[digits] = '\0';
}
