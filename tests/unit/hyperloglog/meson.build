c_tests += {
  'dense': { 'sources': files('test_dense.c'), 'dependencies': [types] },
}
