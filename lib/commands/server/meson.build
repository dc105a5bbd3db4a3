command_sources += files(
  'admin.c', 'command.c', 'command_docs.c', 'command_info.c', 'config.c', 'feature.c', 'info.c',
  'info_process.c', 'info_stats.c', 'reference.c')
