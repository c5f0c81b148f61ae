name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      releases:
        description: Codex releases for the matrix, as in CODEX_VERSIONS
        default: all

permissions:
  contents: read

# Only a shell that is named gets `pipefail`.
defaults:
  run:
    shell: bash

jobs:
  # Lints, and the tests that do not depend on the selected release.
  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: Swatinem/rust-cache@v2
      - uses: taiki-e/install-action@v2
        with:
          tool: cargo-nextest,cargo-insta
      - uses: mamba-org/setup-micromamba@v3
      - uses: actions/cache@v6
        with:
          path: ~/.cache/hooktrace
          key: codex-checks-${{ hashFiles('.ci/run', 'support/codex/releases.txt', 'tests/scenarios/omo/*') }}
      - name: Let hooktrace and Codex make namespaces
        run: sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
        env:
          CODEX_VERSIONS: default

  # The action as a user's job calls it. With no tarballs at hand, it builds hooktrace.
  action:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: ./
        with:
          path: docs/example-plugin
          check-args: --shell=echo git push --force
          scenarios: docs/example-plugin/tests/hooks
          run-args: --no-snapshots

  build:
    runs-on: ubuntu-latest
    outputs:
      releases: ${{ steps.pins.outputs.releases }}
    steps:
      - uses: actions/checkout@v7
      - uses: Swatinem/rust-cache@v2
      - uses: taiki-e/install-action@nextest
      - run: cargo nextest archive --locked --test suite --archive-file suite.tar.zst
      - name: Take the matrix from the pin file
        id: pins
        env:
          RELEASES: ${{ inputs.releases || 'ci' }}
        run: |
          releases=$(cargo run --quiet -- releases --codex "$RELEASES" --json | jq --compact-output .versions)
          echo "releases=$releases" >>"$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v7
        with:
          name: suite
          path: suite.tar.zst

  scenarios:
    needs: build
    name: Codex ${{ matrix.release }}
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        release: ${{ fromJSON(needs.build.outputs.releases) }}
    env:
      CODEX_VERSIONS: ${{ matrix.release }}
      HOOKTRACE_AXES: all
    steps:
      - uses: actions/checkout@v7
      - uses: taiki-e/install-action@nextest
      - uses: actions/download-artifact@v8
        with:
          name: suite
      - uses: actions/cache@v6
        with:
          path: ~/.cache/hooktrace
          key: codex-${{ matrix.release }}-${{ hashFiles('tests/scenarios/omo/*') }}
      - name: Let hooktrace and Codex make namespaces
        run: sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo-nextest nextest run --archive-file suite.tar.zst --workspace-remap . -E 'test(/::/)'
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: junit-${{ matrix.release }}
          path: target/nextest/default/junit.xml
