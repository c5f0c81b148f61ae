#!/usr/bin/env bash
# Resolves names such as `latest` once, so that the cache and the tests have the same releases.
# Outputs `releases`, the `cache` folder and its `key`.
set -euo pipefail

releases=$("$HOOKTRACE" releases "--codex=${CODEX:-${CODEX_VERSIONS:-default}}" | paste -s -d , -)
# A key may hold no comma, and at most 512 characters.
digest=$(git hash-object --stdin <<<"$releases")
{
    echo "releases=$releases"
    echo "cache=${HOOKTRACE_CACHE:-$RUNNER_TEMP/hooktrace/cache}"
    echo "key=hooktrace-codex-$RUNNER_OS-$RUNNER_ARCH-${releases##*,}-$digest"
} >>"$GITHUB_OUTPUT"
