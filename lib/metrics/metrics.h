/* The Prometheus endpoint: a control thread that serves what INFO says, and latency histograms. */
#pragma once

#include "dispatch/dispatch.h"

struct metrics;

/* What its listeners are given. */
extern const struct stream_handler metrics_handler;

/* The network has one driver, is already listening, and outlives the thread. */
struct metrics *metrics_start(struct node *node, struct network *network);
/* Ends the thread. An lcore may still hold work for it, until node_finish(). */
void metrics_stop(struct metrics *metrics);
/* After both. */
void metrics_destroy(struct metrics *metrics);
