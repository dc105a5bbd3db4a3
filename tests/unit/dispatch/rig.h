/* A node whose lcores the test turns by hand, with clients that are buffers. */
#pragma once

#include "dispatch/dispatch.h"

#define RIG_LCORES_MAX 2
#define RIG_CLIENTS_MAX 4

struct rig_client {
	struct stream stream;
	struct buffer sent, delivered, received;
	bool opened, closed;
};

struct rig_driver {
	struct driver driver;
	struct rig_client clients[RIG_CLIENTS_MAX];
	unsigned client_count;
};

struct rig {
	struct node *node;
	struct rig_driver drivers[RIG_LCORES_MAX];
};

struct rig *rig_create(const struct feature *const features[FEATURE_COUNT], unsigned lcore_count);
void rig_destroy(struct rig *rig);

struct rig_client *rig_connect(struct rig *rig, unsigned lcore);
/* Sends inline requests. */
void rig_send(struct rig_client *client, const char *text);
/* Runs some iterations of every lcore. */
void rig_turn(struct rig *rig);
/* Asserts that exactly this has arrived since the last call. */
void rig_expect(struct rig_client *client, const char *text);

/* Appends a command as "SET a 1; ", with at most 16 bytes of a word. */
void rig_note_command(struct buffer *notes, const struct span *argv, uint32_t argc);
