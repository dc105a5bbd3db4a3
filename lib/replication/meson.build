replication_sources = files(
  'admit.c', 'dialect.c', 'failover.c', 'feature.c', 'feed.c', 'info.c', 'link.c', 'link_apply.c',
  'link_copy.c', 'link_greet.c', 'progress.c',
  'replica.c', 'resolve.c', 'role.c', 'settings.c', 'sync.c',
  'transfer.c', 'wait.c',
  'insync/admit.c', 'insync/epoch_file.c', 'insync/feature.c', 'insync/host.c', 'insync/links.c')
replication_needs = [failover, durability]
replication = declare_dependency(
  dependencies: replication_needs,
  link_with: static_library('replication', replication_sources, dependencies: replication_needs))
