# A config's meaning depends on the files beside it, so each hook scans the whole repository.
- id: mcpwarrant
  name: mcpwarrant
  description: Check this repository's MCP configs. The first run builds the binary, and needs Rust.
  entry: mcpwarrant scan --allow-empty .
  language: python
  pass_filenames: false
  always_run: true
- id: mcpwarrant-system
  name: mcpwarrant
  description: The same, with the mcpwarrant that is on the PATH.
  entry: mcpwarrant scan --allow-empty .
  language: system
  pass_filenames: false
  always_run: true
