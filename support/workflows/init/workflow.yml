# One thing to do before this passes: commit hooktrace's two tarballs for Linux,
# hooktrace-VERSION.tgz and hooktrace-linux-x64-VERSION.tgz, in the folder that TARBALLS names.
name: Hooks

on:
  push:
  pull_request:
  workflow_call: # For the daily run, which has a file of its own.
    inputs:
      codex:
        description: The releases to test in place of PINNED_CODEX
        type: string

permissions:
  contents: read

env:
  TARBALLS: .github/hooktrace
  PLUGIN: "{{path}}"
  SCENARIOS: "{{scenarios}}"
  PINNED_CODEX: "{{codex}}"

jobs:
  hooks:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - name: Install hooktrace
        run: |
          tarballs=("./$TARBALLS"/hooktrace-[0-9]*.tgz "./$TARBALLS"/hooktrace-linux-x64-*.tgz)
          if [[ ${#tarballs[@]} -ne 2 ]] || ! ls "${tarballs[@]}"; then
            echo "::error::Commit one hooktrace-VERSION.tgz and one hooktrace-linux-x64-VERSION.tgz in $TARBALLS"
            exit 2
          fi
          npm install --global --offline --prefix "$RUNNER_TEMP/hooktrace" "${tarballs[@]}"
          echo "$RUNNER_TEMP/hooktrace/bin" >>"$GITHUB_PATH"
      - name: Pick the Codex release
        id: codex
        env:
          CODEX: ${{ inputs.codex || env.PINNED_CODEX }}
        run: |
          releases=$(hooktrace releases --codex "$CODEX" | paste -s -d , -)
          echo "CODEX_VERSIONS=$releases" >>"$GITHUB_ENV"
          echo "key=${releases//,/-}" >>"$GITHUB_OUTPUT"
      - uses: actions/cache@v6
        with:
          path: ~/.cache/hooktrace/codex
          key: codex-${{ runner.os }}-${{ runner.arch }}-${{ steps.codex.outputs.key }}
      - name: Let hooktrace and Codex make namespaces
        if: runner.environment == 'github-hosted'
        run: sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      - name: Check every hook
        run: hooktrace check --github -- "$PLUGIN"
      - name: Run the scenarios
        if: ${{ !cancelled() && steps.codex.outcome == 'success' }}
        run: hooktrace run --github -- "$SCENARIOS"
