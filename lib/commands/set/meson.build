command_sources += files('algebra.c', 'basic.c', 'collection.c', 'feature.c', 'sample.c')
