c_tests += {
  'dispatch': { 'sources': files('test_dispatch.c', 'rig.c'), 'dependencies': [commands] },
}
