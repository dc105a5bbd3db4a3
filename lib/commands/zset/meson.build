command_sources += files('add.c', 'algebra.c', 'feature.c', 'members.c', 'pop.c', 'prefetch.c',
                         'range.c', 'results.c', 'sample.c')
