/* What the notification files share. */
#pragma once

#include "commands/notify/notify.h"

/* The letters of notify-keyspace-events beyond enum event_class. */
enum notify_flag {
	/* Classes that Redis has for modules and arrays. Nothing here belongs to them. */
	NOTIFY_MODULE = 1 << 16,
	NOTIFY_ARRAY = 1 << 17,

	NOTIFY_KEYSPACE = 1 << 18,
	NOTIFY_KEYEVENT = 1 << 19,
	NOTIFY_SUBKEYSPACE = 1 << 20,
	NOTIFY_SUBKEYEVENT = 1 << 21,
	NOTIFY_SUBKEYSPACE_ITEM = 1 << 22,
	NOTIFY_SUBKEYSPACE_EVENT = 1 << 23,
};

#define NOTIFY_SUBKEY_CHANNELS                                               \
	(NOTIFY_SUBKEYSPACE | NOTIFY_SUBKEYEVENT | NOTIFY_SUBKEYSPACE_ITEM | \
	 NOTIFY_SUBKEYSPACE_EVENT)

struct notify {
	uint32_t flags;
};

struct notify_worker {
	struct buffer channel, payload;
	struct buffer subkeys; /* "length:name" for each, with commas between */
};

void notify_on_event(struct call *call, const struct key *key, enum event_class class,
		     const char *name);
/* Drops unused subkeys, and buffers that a long name has stretched. */
void notify_settle(struct call *call);
