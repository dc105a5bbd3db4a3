c_tests += {
  'lcores': { 'sources': files('test_lcores.c'), 'dependencies': [stream] },
  'outbox': { 'sources': files('test_outbox.c'), 'dependencies': [stream] },
  'socket': { 'sources': files('test_socket.c'), 'dependencies': [socket_driver] },
  'tls': { 'sources': files('test_tls.c'), 'dependencies': [socket_driver, tls_driver] },
}
