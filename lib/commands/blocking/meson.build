command_sources += files('feature.c', 'pops.c', 'registry.c', 'timers.c', 'waiter.c', 'wake.c')
