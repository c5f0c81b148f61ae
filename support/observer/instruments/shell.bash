# shellcheck shell=bash
# bash reads this as it starts. The trap names each command that runs, with its line and its depth in subshells,
# and leaves `$?` and `$_` as they were.

__hooktrace_folder=$PWD

__hooktrace_line() {
    local name=${BASH_COMMAND%%[$'\n\t'=(]*}
    case $1 in
    /*) printf 'shell\t%s\t%s\t%s\t%s\n' "$1" "$2" "$BASH_SUBSHELL" "$name" ;;
    ?*) printf 'shell\t%s/%s\t%s\t%s\t%s\n' "$__hooktrace_folder" "$1" "$2" "$BASH_SUBSHELL" "$name" ;;
    *) [ "$SHLVL" -gt "$HOOKTRACE_LEVEL" ] || printf 'command\t%s\n' "$2" ;;
    esac 2>/dev/null >>"$__hooktrace_findings" || :
}

__hooktrace_findings=$HOOKTRACE_FINDINGS
export HOOKTRACE_LEVEL=${HOOKTRACE_LEVEL-$SHLVL}
# shellcheck source=/dev/null
[ ! -f "$HOOKTRACE_BASH_ENV" ] || . "$HOOKTRACE_BASH_ENV"
set -o functrace
trap '{ __hooktrace_line "${BASH_SOURCE-}" "$LINENO" "$_"; } 2>/dev/null' DEBUG
