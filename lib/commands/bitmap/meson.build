command_sources += files('bit.c', 'bitfield.c', 'bitop.c', 'bits.c', 'combine.c', 'feature.c')
