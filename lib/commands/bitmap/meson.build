command_sources += files('bit.c', 'bitfield.c', 'bitop.c', 'bits.c', 'feature.c')
