cmocka = dependency('cmocka')

# Each folder adds to this: { 'name': { 'sources': files(...), 'dependencies': [...] } }.
c_tests = {}
foreach area : ['base', 'config', 'resp', 'stream', 'tcp', 'dpdk', 'store', 'hash', 'list', 'zset',
                'hyperloglog', 'xstream', 'rdb', 'log', 'session', 'dispatch', 'bench']
  subdir('unit' / area)
endforeach
subdir('sim')
subdir('fuzz')

foreach name, c_test : c_tests
  test(name, executable('test_' + name, c_test['sources'], include_directories: 'unit',
                        dependencies: c_test['dependencies'] + [cmocka]), timeout: 120)
endforeach
