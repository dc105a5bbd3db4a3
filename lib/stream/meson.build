stream = declare_dependency(
  dependencies: stats,
  link_with: static_library('stream',
    files('address.c', 'cpus.c', 'lcores.c', 'outbox.c', 'poller.c', 'resolve.c'),
    dependencies: stats))
