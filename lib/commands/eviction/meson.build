command_sources += files('clients.c', 'feature.c', 'victims.c')
