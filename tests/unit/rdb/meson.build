c_tests += {
  'rdb': { 'sources': files('test_rdb.c'), 'dependencies': [rdb] },
}
