type_sources += files('block.c', 'entries.c', 'group.c', 'idempotency.c', 'idmap.c', 'xstream.c')
