command_sources += files('elements.c', 'ends.c', 'feature.c', 'positions.c')
