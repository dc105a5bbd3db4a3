base_needs = [dependency('threads'), dependency('numa'), cc.find_library('m')]
# A sanitizer has to see every allocation, so it replaces jemalloc.
if not sanitized
  base_needs += dependency('jemalloc')
endif

base = declare_dependency(
  include_directories: root_include,
  dependencies: base_needs,
  link_with: static_library('base',
    files('background.c', 'blob.c', 'buffer.c', 'clock.c', 'glob.c', 'integer.c', 'logger.c',
          'mem.c', 'random.c', 'real.c', sanitized ? 'heap_system.c' : 'heap_jemalloc.c'),
    include_directories: root_include, dependencies: base_needs))
