#!/usr/bin/env bash
# Scans, checks drift, and writes the SARIF file and the job summary. Its exit code is the worst of theirs.
set -euo pipefail

reports=$(mktemp -d "$RUNNER_TEMP/mcpwarrant-reports.XXXXXX")
worst=0

# report FILE ARGUMENT...: runs a command whose report goes into that file.
report() {
  local code=0
  "$MCPWARRANT_BINARY" "$2" "--format=${1##*.}" "--output=$reports/$1" "${@:3}" 2>&1 || code=$?
  # Any other code means that it never finished.
  if ((code > 1)); then code=2; fi
  if ((code > worst)); then worst=$code; fi
}

# summarise COMMAND: adds its report to the job summary, which takes 1 MiB.
summarise() {
  if [[ ! -s $reports/$1.markdown ]]; then
    echo "\`mcpwarrant $1\` could not run. The job's log says why."
  elif (($(wc -c <"$reports/$1.markdown") > 450000)); then
    echo "The report of \`mcpwarrant $1\` is too long for a summary. It is in the job's log."
    cat "$reports/$1.markdown" >&3
  else
    cat "$reports/$1.markdown"
  fi 3>&1 >>"$GITHUB_STEP_SUMMARY"
  echo >>"$GITHUB_STEP_SUMMARY"
}

# add LINES: adds each line to `words` as one word.
add() {
  while read -r line; do
    if [[ -n ${line%$'\r'} ]]; then words+=("${line%$'\r'}"); fi
  done <<<"$1"
}

# Looks where the binary does: from here up to the repository's top.
has_lockfile() (
  until [[ -e mcpwarrant.lock ]]; do
    if [[ -e .git || . -ef .. ]]; then return 1; fi
    cd -P ..
  done
)

case $INPUT_DRIFT in
auto) if has_lockfile; then drift=true; else drift=false; fi ;;
true | false) drift=$INPUT_DRIFT ;;
*)
  echo "::error::the input drift must be auto, true or false"
  exit 2
  ;;
esac

# What a server wrote must not be taken for a command to the runner.
resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$resume"

words=(scan)
add "${INPUT_SOURCE:+--source=$INPUT_SOURCE}"
add "${INPUT_FAIL_ON:+--fail-on=$INPUT_FAIL_ON}"
add "$INPUT_TARGETS"
add "$INPUT_SCAN_ARGS"
report scan.markdown "${words[@]}"
summarise scan

# Drift shows only on live servers, so the SARIF file comes from a scan that lists them as `diff` does.
# Its exit code does not count, since the other two reports decide.
decided=$worst
report scan.sarif "${words[@]}" >/dev/null
if [[ $drift == true ]]; then
  words+=(--connect)
  add "$INPUT_DIFF_ARGS"
  report live.sarif "${words[@]}" >/dev/null
  if [[ -s $reports/live.sarif ]]; then mv "$reports/live.sarif" "$reports/scan.sarif"; fi
fi
worst=$decided

if [[ $drift == true ]]; then
  words=(diff)
  add "$INPUT_TARGETS"
  add "$INPUT_DIFF_ARGS"
  report diff.markdown "${words[@]}"
  summarise diff
elif [[ $INPUT_DRIFT == auto ]]; then
  echo "Drift was not checked, since there is no lockfile." >>"$GITHUB_STEP_SUMMARY"
fi

echo "::$resume::"
echo "exit-code=$worst" >>"$GITHUB_OUTPUT"
if [[ -s $reports/scan.sarif ]]; then echo "sarif-file=$reports/scan.sarif" >>"$GITHUB_OUTPUT"; fi
exit "$worst"
