log = declare_dependency(
  dependencies: base,
  link_with: static_library('log', files('chain.c', 'frame.c', 'opcodes.c', 'record.c'), dependencies: base))
