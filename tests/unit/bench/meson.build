c_tests += {
  'bench_checker': { 'sources': files('checker.c'), 'dependencies': [bench] },
  'bench_keys': { 'sources': files('keys.c'), 'dependencies': [bench] },
  'bench_operation': { 'sources': files('operation.c'), 'dependencies': [bench] },
}
