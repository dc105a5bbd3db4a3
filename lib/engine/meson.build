engine_needs = [replication, sentinel, socket_driver, dpdk_driver]
engine = declare_dependency(
  dependencies: engine_needs,
  link_with: static_library('engine', files('engine.c', 'listen.c', 'settings.c'),
                            dependencies: engine_needs))
