dpdk_driver = declare_dependency(
  dependencies: tcp,
  link_with: static_library('dpdk_driver',
    files('arp.c', 'device.c', 'eal.c', 'exception.c', 'flow_rule.c',
          'fragments.c', 'icmp.c', 'interface.c',
          'kernel.c', 'lane.c', 'mailslot.c', 'memif_guard.c', 'neighbours.c', 'plan.c', 'pool.c',
          'port.c', 'receive.c', 'steering.c', 'subnet.c', 'transmit.c'),
    c_args: '-DALLOW_EXPERIMENTAL_API', # to expire fragments
    dependencies: tcp))
