command_sources += files('basic.c', 'database.c', 'expire.c', 'feature.c', 'move.c', 'object.c',
                         'scan.c', 'scan_options.c')
