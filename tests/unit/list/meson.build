c_tests += {
  'pack': { 'sources': files('test_pack.c'), 'dependencies': [types] },
  'list': { 'sources': files('test_list.c'), 'dependencies': [types] },
}
