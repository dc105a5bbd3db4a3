c_tests += {
  'members': { 'sources': files('test_members.c'), 'dependencies': [types] },
  'hash_effects': {
    'sources': files('test_effects.c', '../dispatch/rig.c'), 'dependencies': [commands] },
}
