/* Streams through memory, whose client and server take turns on one lcore. */
#pragma once

#include "run.h"

struct pipes {
	struct network clients, servers;
	struct run *_Atomic run; /* once set, each poll of a server's driver steps its loader */
	const struct stream_handler *accepter;
};

/* They last as long as the process. */
void pipes_init(struct pipes *pipes, unsigned lcore_count, const struct stream_handler *accepter);
