#!/usr/bin/env bash
# Finds or installs hooktrace with no Rust. Outputs `program`, and `build-key` if that must still be built.
set -euo pipefail

fail() { echo "::error title=hooktrace::$1"; exit 2; }

case $RUNNER_OS-$RUNNER_ARCH in
Linux-X64) platform=linux-x64 ;;
Linux-ARM64) platform=linux-arm64 ;;
macOS-X64) platform=darwin-x64 ;;
macOS-ARM64) platform=darwin-arm64 ;;
*) fail "hooktrace runs on Linux and macOS, x64 and arm64, and this runner is $RUNNER_OS $RUNNER_ARCH" ;;
esac
home=$RUNNER_TEMP/hooktrace
version=$(awk -F '"' '/^version = / { print $2; exit }' "$GITHUB_ACTION_PATH/Cargo.toml")

install_from() {
    local folder tarballs
    folder=$(CDPATH='' cd -- "$1" 2>/dev/null && pwd) || fail 'the input "tarballs" names no folder'
    tarballs=("$folder"/hooktrace-[0-9]*.tgz "$folder/hooktrace-$platform"-[0-9]*.tgz)
    [[ ${#tarballs[@]} -eq 2 && -f ${tarballs[0]} && -f ${tarballs[1]} ]] ||
        fail "the folder of tarballs must hold one hooktrace-VERSION.tgz and one hooktrace-$platform-VERSION.tgz"
    npm install --global --prefix "$home/npm" --offline --ignore-scripts --no-audit --no-fund "${tarballs[@]}"
    program=$home/npm/bin/hooktrace
}

# Only a release's own tag is known to have the source that its tarballs were built from.
download_release() {
    [[ $ACTION_REF == "v$version" ]] &&
        gh release download "$ACTION_REF" --repo "$ACTION_REPOSITORY" --dir "$home/release" --clobber \
            --pattern "hooktrace-$version.tgz" --pattern "hooktrace-$platform-$version.tgz"
}

# hashFiles() reads nothing outside the workspace.
hash_source() {
    cd "$GITHUB_ACTION_PATH"
    find Cargo.toml Cargo.lock rust-toolchain.toml support -type f -exec git hash-object {} + | sort | git hash-object --stdin
}

if [[ -n $TARBALLS ]]; then
    install_from "$TARBALLS"
elif [[ -x node_modules/.bin/hooktrace ]]; then
    program=$PWD/node_modules/.bin/hooktrace
elif command -v hooktrace >/dev/null; then
    program=$(command -v hooktrace)
elif download_release; then
    install_from "$home/release"
else
    program=$home/built/bin/hooktrace
    source_hash=$(hash_source)
    # A build needs the glibc of the image that made it.
    echo "build-key=hooktrace-build-$platform-${ImageOS:-other}-$source_hash" >>"$GITHUB_OUTPUT"
fi
echo "program=$program" >>"$GITHUB_OUTPUT"
echo "Using $program"
