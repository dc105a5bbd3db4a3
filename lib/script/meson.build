script = declare_dependency(
  dependencies: commands,
  link_with: static_library('script', files('feature.c'), dependencies: commands))
