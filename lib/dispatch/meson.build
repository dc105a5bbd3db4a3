dispatch = declare_dependency(
  dependencies: [config, session, store],
  link_with: static_library('dispatch',
    files('access.c', 'argument.c', 'batch.c', 'budget.c', 'call.c', 'command_keys.c',
          'command_table.c', 'connection.c', 'lock.c', 'node.c', 'patrol.c', 'phase.c', 'prefetch.c',
          'recency.c', 'rename.c', 'reply.c', 'request.c', 'room.c', 'sample.c', 'settings.c',
          'streak.c', 'turn.c', 'worker.c'),
    dependencies: [config, session, store]))
