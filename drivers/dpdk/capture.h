/* Copies of the port's frames, which a control thread writes to a pcapng file. */
#pragma once

#include "dpdk/mailslot.h"
#include "dpdk/port.h"

#include <rte_pcapng.h>

#define CAPTURE_HEAP_BYTES (10 * MIB)

/* Starts zeroed, and takes its buffers at the first capture. */
struct capture {
	_Atomic uint32_t running; /* the number of the capture in progress, or 0 */
	uint32_t started;
	char *path; /* of the latest capture, until it is told to stop */
	unsigned frame_bytes_max;
	struct rte_mempool *pool;
	struct background *writer;
	struct mailslot copies;
	_Atomic uint64_t missed;
	struct counter packets;
};

/* Starts the writer, on the caller's CPUs. */
void capture_init(struct capture *capture);

/* These three are for one thread at a time. Starting ends a capture to any other path. */
int capture_start(struct capture *capture, const struct port *port, const char *path,
		  uint64_t bytes_max, struct buffer *error);
void capture_stop(struct capture *capture);
/* After the lcores stop, and before the port closes. Completes the file. */
void capture_free(struct capture *capture);

static inline bool capture_is_running(const struct capture *capture)
{
	return atomic_load_explicit(&capture->running, memory_order_relaxed) != 0;
}

/* From any lcore. The caller keeps the frames. */
void capture_frames(struct capture *capture, const struct queue *queue,
		    enum rte_pcapng_direction direction, struct rte_mbuf **mbufs, unsigned count);

void capture_report(const struct capture *capture, struct tally *tally);
