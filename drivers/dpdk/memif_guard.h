/*
 * When a memif peer leaves, the EAL's interrupt thread unmaps the shared rings without waiting for
 * a burst in progress. The guard keeps that thread inside an alarm callback while lcores use the
 * queue, and lets it out only with the queue locked: when the link is down, or briefly once
 * nothing is arriving, as is the case after a peer has left.
 */
#pragma once

struct queue;
struct memif_guard;

/* Before any lcore uses the queue. */
struct memif_guard *memif_guard_start(struct queue *queue);
/* After the last use. */
void memif_guard_stop(struct memif_guard *guard);
