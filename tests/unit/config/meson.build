c_tests += { 'config': { 'sources': files('test_config.c'), 'dependencies': [config] } }
