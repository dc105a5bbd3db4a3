type_sources += files('members.c', 'records.c', 'set.c', 'timers.c')
