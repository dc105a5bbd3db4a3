#pragma once

#include "base/base.h"

#define ADDRESS_TEXT_MAX 64

enum address_family {
	ADDRESS_NONE,
	ADDRESS_IPV4,
	ADDRESS_IPV6,
	ADDRESS_UNIX,
};

/* One end of a stream. */
struct address {
	uint8_t family; /* enum address_family */
	uint16_t port;	/* host order */
	uint8_t ip[16]; /* network order; IPv4 uses the first four bytes and zeroes the rest */
};

/* A numeric IPv4 or IPv6 address, or -EINVAL. */
int address_parse(struct address *address, const char *ip, uint16_t port);

/* "192.0.2.5:6379" or "[::1]:6379". Returns `text`. */
char *address_format(const struct address *address, char text[ADDRESS_TEXT_MAX]);

static inline bool address_is_wildcard(const struct address *address)
{
	return memcmp(address->ip, (uint8_t[sizeof(address->ip)]){ 0 }, sizeof(address->ip)) == 0;
}
