config = declare_dependency(
  dependencies: [base, resp],
  link_with: static_library('config',
    files('config.c', 'describe.c', 'foreign.c', 'read.c', 'rewrite.c', 'set.c', 'text.c',
          'value.c'),
    dependencies: [base, resp]))
