name: Set up the checks
description: Installs the tools that the scripts in .ci need, and restores what earlier runs built and fetched.

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.11"
    - uses: mamba-org/setup-micromamba@v2
    - shell: bash
      run: |
        toolchain=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
        rustup toolchain install "$toolchain" --profile default
        echo "RUSTUP_TOOLCHAIN=$toolchain" >>"$GITHUB_ENV"
    - uses: actions/cache@v4
      with:
        path: |
          ~/.cargo/registry
          target
        key: ${{ github.job }}-${{ hashFiles('Cargo.toml', 'Cargo.lock', 'xtask/src/peers.rs', 'xtask/peers/**/package-lock.json') }}
        restore-keys: ${{ github.job }}-
    - name: Allow the user namespaces that the sandbox and the tests use
      shell: bash
      run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
