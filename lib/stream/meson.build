stream = declare_dependency(
  dependencies: stats,
  link_with: static_library('stream', files('outbox.c'), dependencies: stats))
