host_check = declare_dependency(
  dependencies: stream,
  link_with: static_library('host_check',
    files('findings.c', 'huge_pages.c', 'interface.c', 'limits.c', 'nic.c', 'numa.c', 'tree.c',
          'user.c'),
    dependencies: stream))
