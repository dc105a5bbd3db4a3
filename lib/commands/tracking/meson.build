command_sources += files('broadcast.c', 'client.c', 'feature.c', 'invalidate.c', 'keys.c')
