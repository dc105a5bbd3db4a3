dispatch = declare_dependency(dependencies: [config, session, store])
