cluster_needs = [replication]
cluster_sources = files('view.c')
# Each adds to the two lists above.
subdir('route')
subdir('lossless')
cluster = declare_dependency(
  dependencies: cluster_needs,
  link_with: static_library('cluster', cluster_sources, dependencies: cluster_needs))
