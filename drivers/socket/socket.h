/* Kernel TCP and Unix sockets, behind the stream interface. */
#pragma once

#include "stream/stream.h"

/*
 * Before any thread connects: the address that every outgoing connection of its family comes from.
 * A zeroed one leaves that to the kernel.
 */
void socket_set_source(const struct address *address);

/* NULL sets errno. */
struct network *socket_network_create(unsigned lcore_count);
