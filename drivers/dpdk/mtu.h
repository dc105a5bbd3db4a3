/* What an MTU asks of a device. A frame always fits in one mbuf, so jumbo frames get large ones. */
#pragma once

#include "dpdk/device.h"
#include "dpdk/rte.h"

/* The data room of an mbuf for such frames. */
unsigned mtu_mbuf_bytes(unsigned mtu);

/* Adds the arguments that a virtual device needs. If it cannot, appends the fix to `error`. */
int mtu_fit_device(struct device *device, unsigned mtu, struct buffer *error);

/* The MTU to give ethdev. */
unsigned mtu_for_ethdev(enum device_kind kind, unsigned mtu);
