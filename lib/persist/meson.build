persist_needs = [script, log]
persist = declare_dependency(
  dependencies: persist_needs,
  link_with: static_library('persist', files('journal.c'), dependencies: persist_needs))
