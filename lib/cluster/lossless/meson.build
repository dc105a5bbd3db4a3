cluster_guard_sources = files(
  'benches.c', 'standing.c', 'claims.c', 'contacts.c', 'deals.c', 'guard.c', 'ledger.c', 'seal.c')
cluster_sources += cluster_guard_sources + files('feature.c', 'keys.c', 'votes_file.c')
