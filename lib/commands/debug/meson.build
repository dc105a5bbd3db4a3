command_sources += files('digest.c', 'feature.c', 'memory.c', 'populate.c', 'probes.c')
