/* What `dpdk-device` names, as far as can be known before the EAL starts. */
#pragma once

#include <net/if.h>

#include "base/base.h"

enum device_kind {
	DEVICE_HARDWARE, /* on a bus that the EAL scans */
	DEVICE_BOND,	 /* a virtual device that drives hardware */
	DEVICE_AF_XDP,
	DEVICE_AF_PACKET,
	DEVICE_MEMIF,
	DEVICE_OTHER_VIRTUAL,
};

struct device {
	enum device_kind kind;
	char *name;		  /* the text before the first comma */
	struct buffer arguments;  /* the whole text, and our defaults for what it leaves out */
	char interface[IFNAMSIZ]; /* the kernel's interface under af_xdp and af_packet, or "" */
	char pci_address[20];	  /* as sysfs writes it, or "" */
	unsigned xdp_queues;
};

/* On a mistake, appends the fix to `error`. Either way the caller frees the device. */
int device_parse(struct device *device, const char *text, struct buffer *error);
void device_free(struct device *device);

static inline bool device_is_physical(const struct device *device)
{
	return device->kind == DEVICE_HARDWARE || device->kind == DEVICE_BOND;
}

/* The likeliest remedy when the device does not start. */
const char *device_advice(const struct device *device);

/*
 * Finds the kernel sockets that af_xdp or af_packet opened, in the order of their queues, and
 * returns how many. These drivers have no receive interrupt, but their sockets can be waited on.
 */
unsigned device_find_sockets(const struct device *device, int *fds, unsigned most);
