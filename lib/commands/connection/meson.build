command_sources += files('client.c', 'feature.c', 'handshake.c', 'list.c', 'pause.c')
