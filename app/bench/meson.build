bench = declare_dependency(
  include_directories: include_directories('.'),
  dependencies: [resp, stream],
  link_with: static_library('bench', files('checker.c', 'keys.c', 'operation.c'),
                            dependencies: [resp, stream]))

load_needs = [bench, store, tls_driver, dpdk_driver]
load = declare_dependency(
  dependencies: load_needs,
  link_with: static_library('load',
    files('connection.c', 'loader.c', 'options.c', 'plan.c', 'report.c', 'routes.c'),
    dependencies: load_needs))

bench_program = executable('shrike-bench', files('main.c'),
                           dependencies: [load, socket_driver], install: true)

executable('shrike-feed', files('feed/main.c', 'feed/pipes.c'), dependencies: [load, engine])
