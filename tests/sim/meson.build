foreach name : ['tcp_transfer', 'tcp_lifecycle', 'tcp_guards']
  c_tests += { name: { 'sources': files('test_@0@.c'.format(name), 'world.c'),
                       'dependencies': [tcp] } }
endforeach
subdir('failover')
subdir('cluster')
subdir('lossless')
