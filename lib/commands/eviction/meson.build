command_sources += files('feature.c', 'victims.c')
