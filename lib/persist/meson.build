persist_needs = [script, log]
persist = declare_dependency(
  dependencies: persist_needs,
  link_with: static_library('persist', files('history.c', 'history_aux.c', 'journal.c',
     'snapshot.c', 'snapshot_walk.c'), dependencies: persist_needs))
subdir('image')

durability = declare_dependency(
  dependencies: image,
  link_with: static_library('durability', dependencies: image, sources: files(
    'disk/admit.c', 'disk/file.c', 'disk/image_file.c', 'disk/task.c',
    'migrate/command.c', 'migrate/exchange.c', 'migrate/feature.c', 'migrate/target.c',
    'save/commands.c', 'save/rules.c', 'save/save.c',
    'aof/base.c', 'aof/feature.c', 'aof/gate.c', 'aof/load.c', 'aof/manifest.c', 'aof/replay.c',
    'aof/rewrite.c', 'aof/scan.c', 'aof/writer.c',
    'lifecycle/feature.c', 'lifecycle/load.c', 'lifecycle/shutdown.c')))
