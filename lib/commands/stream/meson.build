command_sources += files('acknowledge.c', 'add.c', 'claim.c', 'deliver.c', 'feature.c', 'groups.c',
                         'info.c', 'producers.c', 'range.c', 'read.c', 'read_options.c',
                         'remove.c', 'shared.c', 'trim.c')
