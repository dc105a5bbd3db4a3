type_sources += files('draft.c', 'large.c', 'packed.c', 'tree.c', 'zset.c')
