#include <sys/ioctl.h>

#include "dpdk/kernel.h"
#include "dpdk/mtu.h"
#include "dpdk/refuse.h"

/* Ethernet's header, two tags and CRC; then what a parser may overread, or af_packet's header. */
#define FRAME_SLACK_BYTES (RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN + RTE_ETHER_CRC_LEN + 128)
/* Intel's NICs round a buffer down to a multiple of this. */
#define BUFFER_UNIT_BYTES 1024
/* A frame shares one page with its mbuf and two headrooms. */
#define AF_XDP_MTU_MAX 3400

unsigned mtu_mbuf_bytes(unsigned mtu)
{
	return MAX(roundup(mtu + FRAME_SLACK_BYTES, BUFFER_UNIT_BYTES), RTE_MBUF_DEFAULT_DATAROOM);
}

static void add_buffer_arguments(struct device *device, unsigned mtu)
{
	struct buffer *arguments = &device->arguments;
	unsigned bytes = mtu_mbuf_bytes(mtu);

	/* A block is a whole number of pages and of frames. */
	if (device->kind == DEVICE_AF_PACKET && mtu > RTE_ETHER_MTU &&
	    !strstr(arguments->data, "framesz="))
		buffer_printf(arguments, ",framesz=%u,blocksz=%u", bytes, 4 * bytes);
	/*
	 * memif can spread a frame over several buffers, but then overruns a ring that fills. With
	 * an even number of lines in each, the buffers' heads would fight over a few cache sets.
	 */
	if (device->kind == DEVICE_MEMIF && !strstr(arguments->data, "bsize="))
		buffer_printf(arguments, ",bsize=%u", bytes + CACHE_LINE_BYTES);
}

int mtu_fit_device(struct device *device, unsigned mtu, struct buffer *error)
{
	struct ifreq request = { 0 };

	if (device->kind == DEVICE_AF_XDP && mtu > AF_XDP_MTU_MAX)
		return REFUSE(error, "dpdk-mtu %u is too large for af_xdp: set at most %u", mtu,
			      AF_XDP_MTU_MAX);
	if (mtu > RTE_ETHER_MTU && *device->interface &&
	    kernel_interface_call(device->interface, SIOCGIFMTU, &request) == 0 &&
	    (unsigned)request.ifr_mtu < mtu)
		return REFUSE(error,
			      "dpdk-mtu %u is more than the %d of %s: run 'ip link set %s mtu %u'",
			      mtu, request.ifr_mtu, device->interface, device->interface, mtu);
	add_buffer_arguments(device, mtu);
	return 0;
}

/* af_packet and memif claim 1,500 as their limit, and carry whatever fits their buffers. */
unsigned mtu_for_ethdev(enum device_kind kind, unsigned mtu)
{
	return kind == DEVICE_AF_PACKET || kind == DEVICE_MEMIF ? RTE_ETHER_MTU
								: MAX(mtu, RTE_ETHER_MTU);
}
