engine_needs = [replication, sentinel, cluster, metrics, socket_driver, tls_driver, dpdk_driver, host_check]
engine_sources = files(
  'agent.c',
  'bind.c',
  'bus.c',
  'check.c',
  'control.c',
  'cpus.c',
  'engine.c',
  'listen.c',
  'metrics.c',
  'port.c',
  'settings.c',
  'shard_ports.c',
  'tls.c',
)
engine = declare_dependency(
  dependencies: engine_needs,
  link_with: static_library('engine', engine_sources, dependencies: engine_needs))
