c_tests += {
  'xstream': { 'sources': files('test_xstream.c'), 'dependencies': [types] },
}
