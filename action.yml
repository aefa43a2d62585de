name: mcpwarrant
description: Scan a repository's MCP configs and servers, check them for drift, and report to code scanning
branding:
  icon: shield
  color: blue

inputs:
  targets:
    description: What to scan, one target on each line
    default: .
  source:
    description: A folder of server code to review as well
    default: ""
  fail-on:
    description: The least severity that fails the job. The default is the policy's, or high.
    default: ""
  drift:
    description: Whether to list the servers and compare them with the lockfile. `auto` does if there is one.
    default: auto
  scan-args:
    description: More arguments for `scan`, one on each line
    default: ""
  diff-args:
    description: More arguments for `diff`, one on each line
    default: ""
  upload-sarif:
    description: Whether to upload to code scanning, which needs the permission `security-events`
    default: "true"
  working-directory:
    description: The folder whose policy and lockfile count
    default: .
  binary:
    description: An installed mcpwarrant to use. Without one, the action builds its own revision and caches it.
    default: ""

outputs:
  exit-code:
    description: 0 if all passed, 1 for findings or drift, 2 if something could not be checked
    value: ${{ steps.check.outputs.exit-code }}
  sarif-file:
    description: The SARIF report, if one was written
    value: ${{ steps.check.outputs.sarif-file }}

runs:
  using: composite
  steps:
    - id: source
      if: inputs.binary == ''
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action/build.sh" key
    - id: cache
      if: inputs.binary == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/mcpwarrant
        key: mcpwarrant-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.key }}
    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action/build.sh" install
    # Saved at once, since a job that has findings fails, and would then save nothing.
    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/mcpwarrant
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MCPWARRANT_BINARY: ${{ inputs.binary || format('{0}/mcpwarrant/bin/mcpwarrant', runner.temp) }}
        INPUT_TARGETS: ${{ inputs.targets }}
        INPUT_SOURCE: ${{ inputs.source }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_DRIFT: ${{ inputs.drift }}
        INPUT_SCAN_ARGS: ${{ inputs.scan-args }}
        INPUT_DIFF_ARGS: ${{ inputs.diff-args }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/check.sh"
    - if: ${{ !cancelled() && inputs.upload-sarif == 'true' && steps.check.outputs.sarif-file != '' }}
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.check.outputs.sarif-file }}
        category: mcpwarrant
