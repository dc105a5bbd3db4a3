/* What the lcores share with each other, and with the thread that watches them. */
#pragma once

#include "plan.h"

/* What an lcore found. Other threads read the counters at any time, the rest after it ends. */
struct outcome {
	_Alignas(CACHE_LINE_BYTES) struct results results;
	uint64_t busy_ns, idle_ns; /* while measuring */
	uint64_t unsent;	   /* operations that were due, but found no free connection */
	struct buffer error;
};

struct run {
	const struct plan *plan;
	struct network *network;
	struct outcome *outcomes;
	_Atomic unsigned ready, loaded, ended;	     /* how many lcores have got so far */
	_Atomic uint64_t warm_up_start_ns, start_ns; /* 0 until every lcore is ready for it */
	_Atomic int64_t undelivered;		     /* messages that our subscribers are owed */
	uint64_t server_began_ns, server_ended_ns;   /* its CPU time, around the measuring */
	_Atomic bool interrupted;		     /* send no more, but await what was sent */
	_Atomic bool failed;			     /* end at once */
};

/* On an lcore's own thread. The step that returns false has freed the loader. */
struct loader *loader_begin(struct run *run, unsigned index);
bool loader_step(struct loader *loader, bool may_rest);
