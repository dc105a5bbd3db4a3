failover = declare_dependency(
  dependencies: base,
  link_with: static_library('failover',
    files('candidate.c', 'member.c', 'message.c', 'nominate.c', 'primary.c', 'proposal.c',
          'replica.c', 'reports.c', 'roster.c', 'voter.c'),
    dependencies: base))
