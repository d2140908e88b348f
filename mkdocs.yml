site_name: gengdi
use_directory_urls: false # so that the built manual opens offline, from its files
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: "*.py"
validation:
  anchors: warn
