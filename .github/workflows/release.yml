# A tag such as v0.1.0 builds, tries and publishes. Run by hand, it stops before publishing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: "1.95"
          manylinux: "2_28"
          args: --profile dist --out dist
      - name: Install the wheel, and try it away from the checkout
        run: |
          python -m pip install --no-index --find-links dist mcpwarrant
          cd "$RUNNER_TEMP"
          mcpwarrant demo
          mcpwarrant scan "$GITHUB_WORKSPACE/examples/eight-servers.json"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.target }}
          path: dist/*.whl

  package:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: wheels
      - name: Make the archives and the npm packages from the wheels' binaries
        run: .github/release/package.sh wheels dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  publish:
    if: github.ref_type == 'tag' && github.event_name == 'push'
    needs: package
    runs-on: ubuntu-24.04
    # PyPI and npm trust this environment, so no token is stored.
    environment: release
    permissions:
      attestations: write
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - name: The tag is the version
        run: test -f "dist/npm/mcpwarrant-${GITHUB_REF_NAME#v}.tgz"
      - uses: actions/attest-build-provenance@v3
        with:
          subject-path: dist/archives/mcpwarrant-*
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: dist/wheels
          skip-existing: true
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Publish to npm, the launcher last
        run: |
          for package in ./dist/npm/mcpwarrant-cli-*.tgz "./dist/npm/mcpwarrant-${GITHUB_REF_NAME#v}.tgz"; do
            name=$(tar -xOf "$package" package/package.json | jq -r .name)
            # A rerun after a failure goes on where that one stopped.
            if [[ -z $(npm view "$name@${GITHUB_REF_NAME#v}" version 2>/dev/null) ]]; then
              npm publish --access public "$package"
            fi
          done
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/archives/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
