# Each family's folder adds to these.
command_sources = []
command_needs = [dispatch, types]
foreach family : [
  'acl', 'bitmap', 'blocking', 'connection', 'debug', 'defrag', 'eviction', 'expiry', 'geo',
  'hash', 'hotkeys', 'hyperloglog', 'key', 'latency', 'list', 'monitor', 'notify', 'pubsub',
  'server', 'set', 'slowlog', 'sort', 'stream', 'string', 'tracking', 'transaction', 'zset',
]
  subdir(family)
endforeach

commands = declare_dependency(
  dependencies: command_needs,
  link_with: static_library('commands', command_sources, dependencies: command_needs))
