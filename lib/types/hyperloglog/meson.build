type_sources += files('dense.c', 'estimate.c', 'hll.c', 'sparse.c')
type_needs += cc.find_library('m')
