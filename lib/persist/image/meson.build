image_needs = [persist, rdb]
image = declare_dependency(
  dependencies: image_needs,
  link_with: static_library('image', files('feature.c'), dependencies: image_needs))
