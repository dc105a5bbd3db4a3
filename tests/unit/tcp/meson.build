c_tests += { 'tcp_parts': { 'sources': files('test_tcp_parts.c'), 'dependencies': [tcp] } }
