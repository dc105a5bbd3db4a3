/* Many topologies in one process, on a simulated network, with a clock that moves by milliseconds.
 */
#pragma once

#include "cluster/topology/topology.h"

#define HOSTS_MAX 100

struct host {
	struct world *world;
	unsigned index;
	struct topology *topology; /* NULL while it is not running */
	struct buffer disk;	   /* its nodes.conf */
	bool disk_is_broken;
	unsigned side; /* only hosts on the same side reach each other */
	uint64_t offset;
	int64_t due_ms;
	void *extension;
};

/* One end of a connection. */
struct end {
	struct host *host;
	struct bus_link *link; /* NULL before it is accepted, and once it is closed */
	struct end *other;
	STAILQ_HEAD(, packet) arriving;
	bool is_listed;
	TAILQ_ENTRY(end) entry;
};

struct world {
	struct random random;
	int64_t now_ms;
	struct topology_options options;
	unsigned latency_ms_max;
	bool skips_saving; /* for speed, where no host restarts */
	/* Optional: for a layer above the topology. */
	void (*started)(struct host *host);
	void (*stopping)(struct host *host);
	void (*ticked)(struct world *world); /* after every millisecond */
	void *extension;

	unsigned host_count;
	struct host hosts[HOSTS_MAX];
	TAILQ_HEAD(, end) busy_ends;
	struct buffer connections; /* of struct end *, each to a pair */
};

#define FOR_EACH_HOST(each, world)                                                                 \
	for (struct host * (each) = (world)->hosts; (each) < (world)->hosts + (world)->host_count; \
	     (each)++)

struct world *world_create(uint64_t seed, int64_t timeout_ms);
void world_destroy(struct world *world);
/* A running host that knows no other. */
struct host *world_add_host(struct world *world);
void world_run(struct world *world, int64_t duration_ms);
/* Returns how long it took for the condition to hold, or -1. */
int64_t world_run_until(struct world *world, bool (*condition)(struct world *world),
			int64_t limit_ms);

/* From its nodes.conf, if it has one. */
void host_start(struct host *host);
/* What is not on its disk is lost. */
void host_crash(struct host *host);
/* Its topology, for a command. The host finishes the round in the next millisecond. */
struct topology *host_command(struct host *host);
/* How `host` knows `other`, which is running; NULL if it does not. */
struct cluster_peer *host_peer(const struct host *host, const struct host *other);

void host_meet(struct host *host, const struct host *other);

/* operator.c */

/*
 * What redis-cli does: the first hosts get equal ranges, and the others follow them in turn.
 * Returns how long it took until the cluster had settled, or -1.
 */
int64_t world_form(struct world *world, unsigned primaries, unsigned replicas_each);
/* Whether every running host knows every other, and they agree on roles and slots, and are up. */
bool world_is_settled(struct world *world);
/* The running host that holds itself to be the slot's owner; NULL unless there is just one. */
struct host *world_owner(struct world *world, unsigned slot);
