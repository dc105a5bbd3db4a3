persist_needs = [script, log]
persist = declare_dependency(
  dependencies: persist_needs,
  link_with: static_library('persist', files('journal.c', 'snapshot.c', 'snapshot_walk.c'), dependencies: persist_needs))
subdir('image')
