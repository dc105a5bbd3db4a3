socket_driver = declare_dependency(
  dependencies: stream,
  link_with: static_library('socket_driver',
    files('connection.c', 'endpoint.c', 'listener.c', 'network.c'), dependencies: stream))
