name: Latest Codex

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Only a shell that is named gets `pipefail`.
defaults:
  run:
    shell: bash

jobs:
  latest:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: Swatinem/rust-cache@v2
      - uses: taiki-e/install-action@nextest
      - name: Let hooktrace and Codex make namespaces
        run: sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      - name: Compare the latest release with the newest pinned one
        run: |
          pinned=$(cargo run --quiet -- releases | tail -n 1)
          # Exit 1 says that something changed, which is for the suite to judge.
          cargo run --quiet -- diff --codex "$pinned,latest" --markdown >diff.md || [ $? -eq 1 ]
      - run: cargo nextest run --test suite -E 'test(/::/)'
        env:
          CODEX_VERSIONS: latest
          # In CI, insta writes no pending snapshots unless it is told to.
          INSTA_UPDATE: new
      - name: Summarise
        if: ${{ !cancelled() }}
        run: |
          {
            [ ! -f diff.md ] || cat diff.md
            printf '\n## Pending snapshots\n\n'
            find snapshots -name '*.snap.new' | sort | sed 's/^/    /'
          } >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: latest-codex
          path: |
            diff.md
            snapshots/**/*.snap.new
