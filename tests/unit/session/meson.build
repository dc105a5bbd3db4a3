c_tests += { 'session_input': { 'sources': files('test_input.c'), 'dependencies': [session] } }
