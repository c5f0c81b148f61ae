name: hooktrace
description: Prove what Codex hooks really do, on the real Codex, with no login and no API key

inputs:
  path:
    description: The plugin folder, project folder or hooks.json for `hooktrace check`. Empty leaves the check out.
    default: .
  scenarios:
    description: Scenario files or folders for `hooktrace run`, one a line. Empty leaves the run out.
    default: ""
  codex:
    description: Codex releases, as for `--codex`. Empty takes hooktrace's default ones.
    default: ""
  strict:
    description: Whether notes and hooks that were not triggered fail the check, `true` or `false`.
    default: "false"
  allow:
    description: Faults that do not fail the check, one a line.
    default: ""
  junit:
    description: A folder for JUnit reports, check.xml and run.xml.
    default: ""
  check-args:
    description: More arguments for `hooktrace check`, one a line, with no shell quoting.
    default: ""
  run-args:
    description: More arguments for `hooktrace run`, one a line, with no shell quoting.
    default: ""
  tarballs:
    description: A folder that holds hooktrace's npm tarballs for the runner.
    default: ""
  token:
    description: A token that can read the releases of this action's repository.
    default: ${{ github.token }}

# Inputs reach the scripts only as variables, so no shell reads them as code.
runs:
  using: composite
  steps:
    - name: Find hooktrace
      id: find
      shell: bash
      env:
        TARBALLS: ${{ inputs.tarballs }}
        GH_TOKEN: ${{ inputs.token }}
        # In a composite action these two are right in `env`, and not in `run`.
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/find.sh"

    - name: Restore an earlier build
      id: earlier-build
      if: steps.find.outputs.build-key != ''
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.find.outputs.program }}
        key: ${{ steps.find.outputs.build-key }}
    - name: Build hooktrace
      if: steps.find.outputs.build-key != '' && steps.earlier-build.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        rustup show active-toolchain || rustup toolchain install
        cargo install --locked --force --path . --bin hooktrace --root "$RUNNER_TEMP/hooktrace/built"
    - name: Save the build
      if: steps.find.outputs.build-key != '' && steps.earlier-build.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.find.outputs.program }}
        key: ${{ steps.find.outputs.build-key }}

    - name: Resolve the Codex releases
      id: codex
      shell: bash
      env:
        HOOKTRACE: ${{ steps.find.outputs.program }}
        CODEX: ${{ inputs.codex }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/releases.sh"
    - name: Restore Codex
      id: earlier-codex
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.codex.outputs.cache }}/codex
        key: ${{ steps.codex.outputs.key }}
    - name: Fetch Codex
      if: steps.earlier-codex.outputs.cache-hit != 'true'
      shell: bash
      # In the repository, `fetch` would also read scenarios that the inputs do not name.
      working-directory: ${{ runner.temp }}
      env:
        HOOKTRACE: ${{ steps.find.outputs.program }}
        HOOKTRACE_CACHE: ${{ steps.codex.outputs.cache }}
        RELEASES: ${{ steps.codex.outputs.releases }}
      run: '"$HOOKTRACE" fetch --codex "$RELEASES"'
    # Saved before the tests, so that a red job fills the cache too.
    - name: Save Codex
      if: steps.earlier-codex.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.codex.outputs.cache }}/codex
        key: ${{ steps.codex.outputs.key }}

    # Ubuntu forbids them by default. Only a runner that is thrown away after the job is changed.
    - name: Let Codex's own sandbox make namespaces
      if: runner.environment == 'github-hosted' && runner.os == 'Linux'
      shell: bash
      run: sudo -n sysctl kernel.apparmor_restrict_unprivileged_userns=0 || echo 'The setting stays as it is.'

    - name: Test the hooks
      shell: bash
      env:
        HOOKTRACE: ${{ steps.find.outputs.program }}
        HOOKTRACE_CACHE: ${{ steps.codex.outputs.cache }}
        RELEASES: ${{ inputs.codex != '' && steps.codex.outputs.releases || '' }}
        SUBJECT: ${{ inputs.path }}
        SCENARIOS: ${{ inputs.scenarios }}
        STRICT: ${{ inputs.strict }}
        ALLOW: ${{ inputs.allow }}
        JUNIT: ${{ inputs.junit }}
        CHECK_ARGS: ${{ inputs.check-args }}
        RUN_ARGS: ${{ inputs.run-args }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/test.sh"
