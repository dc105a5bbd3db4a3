c_tests += { 'failover': {
  'sources': files('agents.c', 'clients.c', 'faults.c', 'nodes.c', 'test_failover.c', 'world.c'),
  'dependencies': [failover] } }
