cluster_world = files('operator.c', 'world.c')
c_tests += {
  'cluster': { 'sources': cluster_world + files('test_cluster.c'), 'dependencies': [cluster] },
  'cluster_formats': { 'sources': cluster_world + files('test_formats.c'),
                       'dependencies': [cluster] },
}
