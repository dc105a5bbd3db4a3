/* How readily the kernel's out-of-memory killer picks this process, which depends on its role. */
#pragma once

#include "dispatch/dispatch.h"

enum oom_class {
	OOM_PRIMARY,
	OOM_REPLICA,
	OOM_CHILD, /* Redis's forks; Shrike has none */
	OOM_CLASS_COUNT
};

struct oom {
	int mode;
	int64_t values[OOM_CLASS_COUNT];
	bool tended, adjusted, as_replica;
	int64_t inherited; /* the score from before it was adjusted */
};

extern const struct setting oom_settings[];

/* On the first lcore, now and then: sets the score at start, and when the role has changed. */
void oom_tend(struct node *node);
