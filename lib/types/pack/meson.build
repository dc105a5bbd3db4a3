type_sources += files('pack.c')
