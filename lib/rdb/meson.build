rdb_needs = [types, dependency('liblzf', include_type: 'system'), dependency('libisal')]
rdb = declare_dependency(
  dependencies: rdb_needs,
  link_with: static_library('rdb', files('version.c'), dependencies: rdb_needs))
