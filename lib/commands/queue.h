/*
 * Walking a TAILQ backwards. The C library's TAILQ_LAST and TAILQ_PREV read an element's links as
 * if they were the queue's head. That breaks the aliasing rules, and at -O3 they read stale links.
 */
#pragma once

#include <sys/queue.h>

#include "base/common.h"

/* Each gives NULL if there is none. */
#define QUEUE_LAST(head, type, link) \
	(TAILQ_EMPTY(head) ? NULL : CONTAINER_OF((head)->tqh_last, type, link))
#define QUEUE_BEFORE(head, element, type, link) \
	((element) == TAILQ_FIRST(head) ? NULL : CONTAINER_OF((element)->link.tqe_prev, type, link))
