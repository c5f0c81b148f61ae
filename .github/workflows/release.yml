# A tag such as v1.2.3 gets a draft release with the npm tarballs. Nothing goes to a registry.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install
      - name: Compare the tag with the crate's version
        run: |
          package=$(cargo pkgid)
          if [[ $GITHUB_REF_NAME != "v${package##*[#@]}" ]]; then
            echo "::error file=Cargo.toml::The tag is $GITHUB_REF_NAME, but the version is ${package##*[#@]}"
            exit 1
          fi
      - run: .ci/package target/tarballs
      - name: Let hooktrace and Codex make namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      - name: Try the tarballs with no Rust
        run: node --test .ci/node/tarballs.test.js
        env:
          TARBALLS: target/tarballs
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: target/tarballs/*.tgz
          if-no-files-found: error

  draft:
    needs: package
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: artifacts
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          # Each platform brings the same launcher, and one copy stays.
          mkdir tarballs
          for tarball in artifacts/*/*.tgz; do cp "$tarball" tarballs; done
          cd tarballs
          sha256sum -- *.tgz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
