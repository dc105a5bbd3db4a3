c_tests += {
  'base': { 'sources': files('test_base.c'), 'dependencies': [stats] },
  'real': { 'sources': files('test_real.c'), 'dependencies': [base] },
}
if not sanitized
  c_tests += { 'cell': { 'sources': files('test_cell.c'), 'dependencies': [base] } }
endif
