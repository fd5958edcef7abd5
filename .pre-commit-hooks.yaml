- id: proflint
  name: proflint
  description: Find misuse of the PyTorch profiler
  entry: proflint check --force-exclude
  language: python
  types_or: [python, jupyter, yaml, json, toml]
  # The analysis crosses files, so one process must see them all.
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
