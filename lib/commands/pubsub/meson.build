command_sources += files(
  'directory.c', 'feature.c', 'inbox.c', 'inspect.c', 'publish.c', 'subscribe.c')
