command_sources += files(
  'admin.c', 'cluster.c', 'command.c', 'command_docs.c', 'command_info.c', 'config.c',
  'errand.c', 'feature.c', 'info.c', 'info_clients.c',
  'info_process.c', 'info_stats.c', 'oom.c', 'reference.c')
