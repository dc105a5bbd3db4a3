/* DPDK's packet headers. They define NS_PER_S as an int, which overflows where ours does not. */
#pragma once

#include "base/base.h"

#pragma push_macro("NS_PER_S")
#undef NS_PER_S
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_mbuf.h>
#include <rte_ring.h>
#include <rte_tcp.h>
#pragma pop_macro("NS_PER_S")
