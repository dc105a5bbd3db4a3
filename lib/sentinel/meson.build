sentinel_needs = [commands, failover]
sentinel_sources = files(
  'about.c', 'agent.c', 'client.c', 'configure.c', 'control.c', 'directives.c', 'election.c',
  'events.c', 'feature.c', 'group.c', 'hello.c', 'inspect.c', 'knock.c',
  'link.c', 'listing.c', 'login.c', 'options.c', 'place.c', 'probe.c', 'promotion.c', 'put.c',
  'replicas.c', 'report.c', 'roles.c', 'scripts.c', 'state.c', 'subscriptions.c', 'voting.c')
sentinel = declare_dependency(
  dependencies: sentinel_needs,
  link_with: static_library('sentinel', sentinel_sources, dependencies: sentinel_needs))
