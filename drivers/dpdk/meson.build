dpdk_driver = declare_dependency(dependencies: stream)
