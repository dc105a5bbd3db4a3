tls_needs = [stream, dependency('openssl', version: '>= 3.0', include_type: 'system')]
tls_driver = declare_dependency(
  dependencies: tls_needs,
  link_with: static_library('tls_driver',
    files('arena.c', 'credentials.c', 'handshake.c', 'layer.c', 'records.c', 'tunnel.c'),
    dependencies: tls_needs))
