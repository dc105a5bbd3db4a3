command_sources += files(
  'admin.c', 'check.c', 'denials.c', 'feature.c', 'file.c', 'login.c', 'rights.c', 'secrets.c',
  'selector.c', 'users.c')
command_needs += dependency('libmd')
