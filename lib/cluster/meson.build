cluster_topology_sources = files(
  'view.c', 'topology/adoption.c', 'topology/election.c', 'topology/gossip.c',
  'topology/handover.c', 'topology/health.c', 'topology/links.c', 'topology/nodes_file.c',
  'topology/peers.c', 'topology/receive.c', 'topology/send.c', 'topology/slots.c',
  'topology/topology.c', 'topology/wire.c')
cluster_needs = [replication, sentinel]
cluster_sources = cluster_topology_sources + files(
  'bus.c', 'feature.c', 'file.c', 'publish.c', 'relay.c', 'settings.c', 'commands/debug.c',
  'commands/map.c', 'commands/membership.c', 'commands/report.c', 'commands/shared.c',
  'commands/slots.c')
# Each adds to the two lists above.
subdir('route')
subdir('lossless')
cluster = declare_dependency(
  dependencies: cluster_needs,
  link_with: static_library('cluster', cluster_sources, dependencies: cluster_needs))
