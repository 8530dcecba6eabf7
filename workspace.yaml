load_from:
  - python_module: hlv_assets.definitions
