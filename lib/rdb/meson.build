rdb_needs = [types, dependency('liblzf', include_type: 'system'), dependency('libisal')]
rdb = declare_dependency(
  dependencies: rdb_needs,
  link_with: static_library('rdb',
    files('decode.c', 'decode_stream.c', 'encode.c', 'encode_stream.c', 'frame.c', 'items.c',
          'reader.c', 'version.c'),
    dependencies: rdb_needs))
