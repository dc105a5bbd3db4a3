# What `meson install` adds to the two programs. Nothing goes under /etc, where it would replace a
# user's settings: systemd-tmpfiles copies the default there if there is none.
shared = get_option('datadir') / 'shrike'
paths = {
  'bindir': get_option('prefix') / get_option('bindir'),
  'datadir': get_option('prefix') / get_option('datadir'),
}

configure_file(input: 'systemd/shrike.service.in', output: 'shrike.service', configuration: paths,
               install_dir: 'lib/systemd/system')
configure_file(input: 'systemd/tmpfiles.conf.in', output: 'shrike.conf', configuration: paths,
               install_dir: 'lib/tmpfiles.d')
install_data('systemd/sysusers.conf', rename: 'shrike.conf', install_dir: 'lib/sysusers.d')
install_data('systemd/af-xdp.conf', install_dir: shared / 'systemd')
install_data('shrike.conf', install_dir: shared)

nic_setup = files('../nic-setup')
install_data(nic_setup, rename: 'shrike-nic-setup', install_dir: get_option('sbindir'))

manual = get_option('datadir') / 'doc/shrike'
install_data('../../README.md', '../../CHANGELOG.md', '../../LICENSE', install_dir: manual)
install_subdir('../../docs', install_dir: manual)
install_subdir('../../configs', install_dir: manual)
meson.add_install_script('unlink-sources', manual / 'docs')

pages = [
  ['shrike-server', '1', 'Redis-compatible cache node on DPDK', [server_program, '--help']],
  ['shrike-bench', '1', 'load generator for RESP servers', [bench_program, '--help']],
  ['shrike.conf', '5', 'settings of a Shrike node', [server_program, '--help-settings']],
  ['shrike-nic-setup', '8', 'hand a NIC to Shrike', [nic_setup, '--help']],
]
manuals = []
foreach page : pages
  manuals += custom_target(output: page[0] + '.' + page[1], capture: true,
                           command: [find_program('man/render'), page[0], page[1], page[2],
                                     meson.project_version(), page[3]],
                           install: true, install_dir: get_option('mandir') / 'man' + page[1])
endforeach
alias_target('manuals', manuals)
