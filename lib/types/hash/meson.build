type_sources += files('hash.c')
