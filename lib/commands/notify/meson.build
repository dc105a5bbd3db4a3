command_sources += files('event.c', 'feature.c')
