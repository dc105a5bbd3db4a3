c_tests += {
  'dpdk_checksum': { 'sources': files('checksum.c'), 'dependencies': [dpdk_driver] },
  'dpdk_frames': { 'sources': files('frames.c', 'wire.c'), 'dependencies': [dpdk_driver] },
  'dpdk_ipv6': { 'sources': files('ipv6.c', 'wire.c'), 'dependencies': [dpdk_driver] },
  'dpdk_jumbo_vlan': { 'sources': files('jumbo_vlan.c', 'wire.c'), 'dependencies': [dpdk_driver] },
  'dpdk_no_mbufs': { 'sources': files('no_mbufs.c', 'wire.c'), 'dependencies': [dpdk_driver] },
  'dpdk_plan': { 'sources': files('plan.c'), 'dependencies': [dpdk_driver] },
  'dpdk_steering': { 'sources': files('steering.c'), 'dependencies': [dpdk_driver] },
  'dpdk_subnet': { 'sources': files('subnet.c'), 'dependencies': [dpdk_driver] },
}
