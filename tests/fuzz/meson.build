fuzz_needs = [engine, cmocka]
# Every build knows how to compile these, for the linter; only scripts/fuzz's can link them.
fuzz_targets = static_library('fuzz_targets',
  files('cluster.c', 'commands.c', 'frames.c', 'fuzz.c', 'pipes.c', 'protocols.c', 'scripts.c',
        'sentinel.c', 'settings.c', 'stored.c', 'subject.c', '../unit/dpdk/wire.c'),
  include_directories: '../unit', dependencies: fuzz_needs)

if get_option('c_args').contains('-fsanitize=fuzzer-no-link')
  executable('shrike-fuzz', link_whole: fuzz_targets, dependencies: fuzz_needs,
             link_args: '-fsanitize=fuzzer')
endif
