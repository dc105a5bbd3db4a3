c_tests += {
  'dispatch': { 'sources': files('test_dispatch.c', 'rig.c'), 'dependencies': [commands] },
  'streak': { 'sources': files('test_streak.c', 'rig.c'), 'dependencies': [persist] },
}
