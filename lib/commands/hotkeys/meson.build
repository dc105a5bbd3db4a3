command_sources += files('feature.c', 'ranking.c')
