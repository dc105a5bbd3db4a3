type_sources += files('deadlines.c', 'members.c', 'records.c', 'set.c')
