c_tests += { 'log': { 'sources': files('test_log.c'), 'dependencies': [log] } }
