base_needs = [dependency('threads'), dependency('numa'), cc.find_library('m')]
# A sanitizer has to see every allocation, so it replaces jemalloc.
if not sanitized
  base_needs += dependency('jemalloc')
  heap = files('cell.c', 'heap_jemalloc.c', 'slab.c', 'slab_memory.c')
else
  heap = files('heap_system.c')
endif

base = declare_dependency(
  include_directories: root_include,
  dependencies: base_needs,
  link_with: static_library('base',
    files('background.c', 'blob.c', 'buffer.c', 'clock.c', 'glob.c', 'integer.c', 'logger.c',
          'mem.c', 'random.c', 'real.c', 'reserve.c'), heap,
    include_directories: root_include, dependencies: base_needs))
