c_tests += {
  'table': { 'sources': files('test_table.c'), 'dependencies': [store] },
  'key': { 'sources': files('test_key.c'), 'dependencies': [store] },
}
