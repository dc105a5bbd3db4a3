c_tests += {
  'zset': { 'sources': files('test_zset.c'), 'dependencies': [types] },
  'real': { 'sources': files('test_real.c'), 'dependencies': [base] },
}
