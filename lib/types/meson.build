# Each type's folder adds to these.
type_sources = []
type_needs = [store]
foreach type : ['pack', 'hash', 'set', 'list', 'zset', 'geo', 'stream', 'hyperloglog']
  subdir(type)
endforeach

types = declare_dependency(
  dependencies: type_needs,
  link_with: static_library('types', type_sources, dependencies: type_needs))
