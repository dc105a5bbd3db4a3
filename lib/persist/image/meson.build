image_needs = [persist, rdb]
image = declare_dependency(
  dependencies: image_needs,
  link_with: static_library('image',
    files('commands.c', 'feature.c', 'functions.c', 'load.c', 'load_keys.c', 'load_split.c',
          'save.c'),
    dependencies: image_needs))
