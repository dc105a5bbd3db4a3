session = declare_dependency(
  dependencies: [resp, stream],
  link_with: static_library('session', files('encode.c', 'gate.c', 'input.c'),
                            dependencies: [resp, stream]))
