#!/usr/bin/env bash
# Builds the action's own revision. `key` names it for the cache, and `install` builds it.
set -euo pipefail
# Away from the scanned repository, whose cargo settings could run code.
cd "$GITHUB_ACTION_PATH"

case $1 in
key)
  key=$(find Cargo.toml Cargo.lock crates -type f | LC_ALL=C sort | git hash-object --stdin-paths | git hash-object --stdin)
  echo "key=$key" >>"$GITHUB_OUTPUT"
  ;;
install)
  toolchain=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  rustup toolchain install "$toolchain" --profile minimal --no-self-update
  cargo "+$toolchain" install --locked --path crates/cli --root "$RUNNER_TEMP/mcpwarrant"
  ;;
esac
