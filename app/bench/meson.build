bench = declare_dependency(
  include_directories: include_directories('.'),
  dependencies: [resp, stream],
  link_with: static_library('bench', files('checker.c', 'keys.c', 'operation.c'),
                            dependencies: [resp, stream]))

bench_program = executable('shrike-bench',
           files('connection.c', 'main.c', 'options.c', 'plan.c', 'report.c', 'worker.c'),
           dependencies: [bench, socket_driver, tls_driver, dpdk_driver], install: true)
