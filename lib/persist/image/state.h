/* What the parts of this feature share. */
#pragma once

#include <pthread.h>

#include "persist/image/image.h"

struct images {
	bool compress, checksum;

	_Atomic enum loading_mode mode;
	_Atomic uint64_t started_ns, started_unix_s, logged_ns;
	_Atomic uint64_t total_bytes, loaded_bytes;
	_Atomic uint64_t last_keys_loaded, last_keys_expired;

	pthread_mutex_t mutex; /* guards `loads` */
	LIST_HEAD(, image_load) loads;
	struct background *decoder; /* for large values */
};

static inline struct images *images_of(const struct node *node)
{
	return node->state[FEATURE_IMAGE];
}
