# Linked statically, a call into Lua is direct; a script makes dozens.
script_needs = [commands, dependency('libmd'), cc.find_library('m')]
foreach name : ['lua5.1-cjson', 'lua5.1-bitop', 'lua5.1']
  script_needs += cc.find_library(name, static: true)
endforeach
script_needs += dependency('lua5.1', include_type: 'system').partial_dependency(compile_args: true)

script_sources = files(
  'api.c', 'busy.c', 'cache.c', 'command.c', 'confine.c', 'convert.c', 'eval.c', 'feature.c',
  'flags.c', 'function.c', 'guards.c', 'json.c', 'library.c', 'msgpack.c', 'register.c', 'run.c',
  'sandbox.c', 'struct.c', 'vm.c')

script = declare_dependency(
  dependencies: script_needs,
  link_with: static_library('script', script_sources, dependencies: script_needs))
