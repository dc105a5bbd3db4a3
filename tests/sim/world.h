/* Two hosts running our TCP, joined by a link that misbehaves to order, on a simulated clock. */
#pragma once

#include "tcp/header.h"
#include "unit.h"

#define SERVER_PORT 6379
#define BACKLOG 16
#define FLOWS_MAX 256
#define ENDS_MAX 512
#define MTU 1500
#define FULL_SEGMENT_BYTES 1448
#define ONE_WAY_NS (50 * NS_PER_US)

/* The application at one end of a connection. It writes and expects one known run of bytes. */
struct end {
	struct stream *stream; /* NULL before it is known, and once it is given back */
	uint64_t received;
	bool opened, finished; /* the latter after the peer's FIN */
	int error;
	bool echoes;
	void (*on_received)(struct end *end);
};

struct host {
	struct world *world;
	struct tcp *tcp;
	struct driver driver;
	struct address address;
	unsigned refusal_percent; /* of the packets offered to its port */
	struct end ends[ENDS_MAX];
	unsigned end_count;
	uint64_t sent;		 /* segments, lost ones included */
	struct header last_sent; /* without its payload's bytes */
	uint16_t last_port;	 /* the source port of that segment */
};

struct packet {
	TAILQ_ENTRY(packet) entry;
	uint64_t arrives_ns;
	struct address from, to;
	uint32_t len;
	uint8_t bytes[];
};

TAILQ_HEAD(packets, packet);

struct link {
	unsigned loss_percent, duplicate_percent, reorder_percent;
	unsigned lose_next[2]; /* this many packets from the client, and from the server */
	unsigned mtu;	       /* 0 for no limit */
	bool reports_too_big;
	bool strips_options; /* as if the peer were old: no SACK, scaling or timestamps */
};

struct world {
	uint64_t now_ns;
	struct random random;
	struct link link;
	struct host client, server;
	struct packets in_flight;
	size_t heap_before;
};

struct world_options {
	uint64_t seed;
	unsigned tso_max_bytes;
};

/* A group's set-up and teardown. */
int sim_start_eal(void **state);
int sim_stop_eal(void **state);

struct world *world_create(struct world_options options);
/* Fails the test if any memory is left over. */
void world_destroy(struct world *world);

int sim_create_world(void **state);
int sim_destroy_world(void **state);
#define WORLD_TEST(test) cmocka_unit_test_setup_teardown(test, sim_create_world, sim_destroy_world)

/* Moves the clock to the next event, but not past `until_ns`, and polls both hosts. */
void world_step(struct world *world, uint64_t until_ns);
void world_run(struct world *world, uint64_t duration_ns);

/* Fails the test unless the condition comes true in that much simulated time. */
#define RUN_UNTIL(world, condition, within_ns)                                   \
	for (uint64_t until_ns = (world)->now_ns + (within_ns); !(condition);) { \
		assert_true((world)->now_ns < until_ns && #condition);           \
		world_step(world, until_ns);                                     \
	}

struct pair {
	struct end *client, *server;
};

/* Starts to connect to a port of the other host. */
struct end *host_connect(struct host *host, uint16_t port);
/* Connects, and waits for both ends to open. */
struct pair world_connect(struct world *world);
/* The value of a row of tcp_report(), named without "tcp_". */
uint64_t host_counter(const struct host *host, const char *name);

void end_write(struct end *end, size_t len);
void end_pause(struct end *end, bool paused);
void end_close(struct end *end);
void end_abort(struct end *end);

/* A segment made by hand, for the server. */
struct forgery {
	struct address from;
	uint16_t to_port; /* 0 for SERVER_PORT */
	uint32_t seq, ack;
	uint8_t flags;
	uint16_t window;
	struct span options;
	uint64_t position; /* of its payload in the pattern */
	uint32_t payload_len;
	unsigned header_words; /* 0 for the true length */
};

/* The bare ACK that the client would send next. The connection must be quiet. */
struct forgery forge_from_client(const struct world *world);
/* Hands it to the server in a poll of its own. Returns how many segments the server sent. */
unsigned world_inject(struct world *world, struct forgery forgery);
