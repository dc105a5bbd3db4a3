cluster_sources += files('commands.c', 'feature.c', 'follow.c', 'redirect.c', 'shards.c')
