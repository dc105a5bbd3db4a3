command_sources += files('counter.c', 'feature.c', 'get.c', 'increx.c', 'lcs.c', 'match.c',
                         'options.c', 'range.c', 'set.c')
command_needs += dependency('libxxhash')
