c_tests += { 'lossless': {
  'sources': cluster_world + files('clients.c', 'migrate.c', 'nodes.c', 'replication.c', 'run.c',
                                   'test_lossless.c', 'tool.c'),
  'dependencies': [cluster] } }
