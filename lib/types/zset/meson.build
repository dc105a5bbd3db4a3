type_sources += files('draft.c', 'finder.c', 'large.c', 'packed.c', 'tree.c', 'zset.c')
