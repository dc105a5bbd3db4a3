c_tests += {
  'rdb': { 'sources': files('test_rdb.c'), 'dependencies': [rdb] },
  'image': { 'sources': files('test_image.c', '../dispatch/rig.c'), 'dependencies': [image] },
}
