#!/usr/bin/env bash
# Turns WHEELS/wheel-TARGET/*.whl into all that a release publishes: package.sh WHEELS OUT
# Each form then holds the very binary that was tried on its own system. It needs the wheel for x86-64 Linux.
set -euo pipefail
repository=$(cd "$(dirname "$0")/../.." && pwd)
mkdir -p "$2"/{archives,npm,wheels}
wheels=$(realpath "$1")
out=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

builds=()
for wheel in "$wheels"/wheel-*/*.whl; do
  target=$(basename "$(dirname "$wheel")")
  target=${target#wheel-}
  cp "$wheel" "$out/wheels"
  python3 -m zipfile --extract "$wheel" "unpacked/$target"
  mkdir "mcpwarrant-$target"
  install unpacked/"$target"/*.data/scripts/mcpwarrant* "mcpwarrant-$target"
  builds+=("$target=$(echo "$work/mcpwarrant-$target"/mcpwarrant*)")
done

own=$work/mcpwarrant-x86_64-unknown-linux-gnu/mcpwarrant
version=$("$own" --version | cut -d ' ' -f 2)
mkdir -p extras/completions
"$own" generate manual extras/man
for pair in bash:mcpwarrant.bash fish:mcpwarrant.fish powershell:_mcpwarrant.ps1 zsh:_mcpwarrant; do
  "$own" generate completions "${pair%%:*}" >"extras/completions/${pair#*:}"
done
cp -r "$repository"/{README.md,LICENSE-APACHE,LICENSE-MIT,docs/schemas} extras

node "$repository/packages/cli/assemble.js" "$version" npm "${builds[@]}"
npm pack --silent --pack-destination "$out/npm" ./npm/* >/dev/null

for folder in mcpwarrant-*; do
  cp -r extras/* "$folder"
  case $folder in
  *-windows-*) python3 -m zipfile --create "$out/archives/$folder.zip" "$folder" ;;
  *) tar --create --gzip --file "$out/archives/$folder.tar.gz" "$folder" ;;
  esac
done
cd "$out/archives"
sha256sum mcpwarrant-* >SHA256SUMS
