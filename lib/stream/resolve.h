#pragma once

#include "stream/address.h"

/*
 * Looks a name up, which may take long, so not on an lcore. Returns how many addresses it has
 * stored, or getaddrinfo()'s error, which is negative.
 */
int address_resolve(const char *host, uint16_t port, struct address *addresses, int most);
