command_sources += files('feature.c', 'pass.c')
