stats = declare_dependency(
  dependencies: base,
  link_with: static_library('stats', files('counter.c', 'histogram.c'), dependencies: base))
