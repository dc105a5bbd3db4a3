c_tests += {
  'idmap': { 'sources': files('test_idmap.c'), 'dependencies': [types] },
  'xstream': { 'sources': files('test_xstream.c'), 'dependencies': [types] },
}
