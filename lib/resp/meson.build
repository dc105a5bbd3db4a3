resp = declare_dependency(
  dependencies: base,
  link_with: static_library('resp', files('element.c', 'request.c', 'words.c'), dependencies: base))
