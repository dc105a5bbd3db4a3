command_sources += files('feature.c', 'inspect.c')
