tcp = declare_dependency(
  dependencies: [stream, dpdk],
  link_with: static_library('tcp',
    files('flows.c', 'handshake.c', 'header.c', 'instance.c', 'listen.c', 'mtu.c', 'reassembly.c',
          'receive.c', 'recovery.c', 'scoreboard.c', 'secrets.c', 'send.c', 'siphash.c', 'tcb.c',
          'timers.c', 'wheel.c'),
    dependencies: [stream, dpdk]))
