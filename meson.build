project('shrike', 'c',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>= 1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'werror=true', 'optimization=2', 'debug=true'])

cc = meson.get_compiler('c')
sanitized = get_option('b_sanitize') != 'none'

add_project_arguments(
  '-D_GNU_SOURCE', '-DSHRIKE_VERSION="@0@"'.format(meson.project_version()),
  '-march=corei7', # DPDK's own baseline; wider SIMD is chosen at start-up
  '-mtune=generic',
  '-Wshadow', '-Wvla', '-Wmissing-prototypes', '-Wno-missing-field-initializers',
  language: 'c')

# A field that GCC has packed into a vector store can stall the load that follows it.
if get_option('optimization') == '3'
  add_project_arguments('-fno-tree-slp-vectorize', language: 'c')
endif

dpdk = dependency('libdpdk', include_type: 'system')
root_include = include_directories('lib', 'drivers')

# In dependency order: a library uses only those before it.
foreach name : ['base', 'stats', 'resp', 'config', 'stream', 'tcp', 'store', 'types', 'rdb',
                'log', 'session', 'dispatch', 'commands', 'script', 'persist', 'failover',
                'replication', 'sentinel', 'cluster', 'metrics']
  subdir('lib' / name)
endforeach
subdir('drivers/socket')
subdir('drivers/tls')
subdir('drivers/dpdk')
subdir('drivers/host')
subdir('lib/engine')
subdir('app/server')
subdir('app/bench')
subdir('scripts/packaging')
subdir('tests')
