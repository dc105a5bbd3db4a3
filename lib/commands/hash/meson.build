command_sources += files('expiry.c', 'feature.c', 'lifetime.c', 'options.c', 'read.c', 'write.c')
