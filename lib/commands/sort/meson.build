command_sources += files('feature.c', 'order.c', 'pattern.c', 'request.c')
