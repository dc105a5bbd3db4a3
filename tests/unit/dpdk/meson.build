c_tests += {
  'dpdk_decisions': { 'sources': files('decisions.c'), 'dependencies': [dpdk_driver] },
  'dpdk_frames': { 'sources': files('frames.c', 'wire.c'), 'dependencies': [dpdk_driver] },
  'dpdk_ipv6': { 'sources': files('ipv6.c', 'wire.c'), 'dependencies': [dpdk_driver] },
  'dpdk_jumbo_vlan': { 'sources': files('jumbo_vlan.c', 'wire.c'), 'dependencies': [dpdk_driver] },
}
