command_sources += files('feature.c', 'registry.c', 'timers.c', 'waiter.c', 'wake.c')
