rule! {
    /// A hook ended with an exit code or a signal that Codex takes for a failure.
    ///
    /// Codex goes on as if the hook were not there, unless it has `onFailure: block`.
    id: "hook-crashed",
    level: Error(HookFailed),
    help: "run its command yourself, on the input that `--show-io` prints",
    check: |evidence| super::failure::check(&RULE, evidence),
}
