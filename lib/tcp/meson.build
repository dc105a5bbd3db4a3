tcp = declare_dependency(dependencies: [stream, dpdk])
