/* Kernel TCP and Unix sockets, behind the stream interface. */
#pragma once

#include "stream/stream.h"

/* NULL sets errno. */
struct network *socket_network_create(unsigned lcore_count);
