command_sources += files(
  'directory.c', 'feature.c', 'inbox.c', 'inspect.c', 'publish.c', 'publishers.c', 'subscribe.c')
