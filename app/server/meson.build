server_program = executable('shrike-server', files('daemon.c', 'main.c', 'process.c'),
  dependencies: [engine, dependency('libsystemd')], install: true)
