command_sources += files('feature.c', 'queue.c', 'watch.c')
