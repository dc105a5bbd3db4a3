command_sources += files('feature.c', 'places.c', 'query.c', 'search.c')
