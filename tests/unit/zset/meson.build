c_tests += { 'zset': { 'sources': files('test_zset.c'), 'dependencies': [types] } }
