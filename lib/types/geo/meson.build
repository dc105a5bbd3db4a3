type_sources += files('area.c', 'geo.c')
