store_needs = [stats, dependency('libxxhash').partial_dependency(compile_args: true)]
store = declare_dependency(
  dependencies: store_needs,
  link_with: static_library('store',
    files('hashing.c', 'key.c', 'keyspace.c', 'table.c', 'table_walk.c'),
    dependencies: store_needs))
