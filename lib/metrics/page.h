/* Prometheus's text format, version 0.0.4. It wants each metric's samples together. */
#pragma once

#include "base/base.h"

#define METRIC_NAME_BYTES_MAX 128

enum metric_type {
	METRIC_GAUGE,
	METRIC_COUNTER,
	METRIC_HISTOGRAM
};

struct metric {
	char name[METRIC_NAME_BYTES_MAX]; /* without "shrike_" */
	struct buffer text;
};

/* Starts zeroed. */
struct page {
	struct metric *metrics;
	size_t count;
};

/* Finds or adds one. The result lasts until the next call. */
struct metric *page_metric(struct page *page, const char *name, enum metric_type type,
			   const char *help);
/* Appends the page, and frees it. */
void page_finish(struct page *page, struct buffer *out);

/* `suffix` names a part of a histogram, and is "" otherwise. */
void metric_add(struct metric *metric, const char *suffix, struct span labels, double value);
bool metric_has(const struct metric *metric, struct span labels);

/* Adds to a list of labels. The value may be any bytes. */
void labels_add(struct buffer *labels, const char *name, struct span value);
