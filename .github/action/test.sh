#!/usr/bin/env bash
# Runs `check` and `run`, the second even if the first fails, and exits with the higher of their codes.
set -euo pipefail

fail() { echo "::error title=hooktrace::$1"; exit 2; }

# add_lines TEXT [PREFIX]: each line that is not empty becomes one argument.
add_lines() {
    while IFS= read -r line; do
        line=${line%$'\r'}
        [[ -z $line ]] || arguments+=("${2:-}$line")
    done <<<"$1"
}

begin() {
    arguments=("$1" --github)
    [[ -z $RELEASES ]] || arguments+=("--codex=$RELEASES")
    [[ -z $JUNIT ]] || arguments+=("--junit=$JUNIT/$1.xml")
}

worst=0
finish() { "$HOOKTRACE" "${arguments[@]}" || worst=$(($? > worst ? $? : worst)); }

[[ $STRICT == true || $STRICT == false ]] || fail 'the input "strict" must be true or false'
[[ $SUBJECT$SCENARIOS == *[![:space:]]* ]] || fail 'the inputs "path" and "scenarios" are both empty, so nothing would be tested'
[[ -z $JUNIT ]] || mkdir -p -- "$JUNIT"

if [[ -n $SUBJECT ]]; then
    begin check
    [[ $STRICT == false ]] || arguments+=(--strict)
    add_lines "$ALLOW" --allow=
    add_lines "$CHECK_ARGS"
    arguments+=(-- "$SUBJECT")
    finish
fi
if [[ -n $SCENARIOS ]]; then
    begin run
    add_lines "$RUN_ARGS"
    arguments+=(--)
    add_lines "$SCENARIOS"
    finish
fi
exit "$worst"
