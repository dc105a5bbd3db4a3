metrics = declare_dependency(
  dependencies: sentinel,
  link_with: static_library('metrics',
    files('gather.c', 'http.c', 'names.c', 'page.c', 'service.c', 'translate.c'),
    dependencies: sentinel))
