session = declare_dependency(
  dependencies: [get_variable('resp', []), stream],
  link_with: static_library('session', files('encode.c', 'gate.c', 'input.c'),
                            dependencies: [get_variable('resp', []), stream]))
