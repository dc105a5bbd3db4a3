command_sources += files('feature.c')
