type_sources += files('chain.c', 'chunk.c', 'list.c')
