c_tests += {
  'dpdk_decisions': { 'sources': files('decisions.c'), 'dependencies': [dpdk_driver] },
  'dpdk_frames': { 'sources': files('frames.c', 'wire.c'), 'dependencies': [dpdk_driver] },
}
