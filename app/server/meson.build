executable('shrike-server', files('daemon.c', 'main.c', 'process.c'),
  dependencies: engine, install: true)
