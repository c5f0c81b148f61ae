rule! {
    /// A hook exited 0, and Codex refused what it printed.
    ///
    /// Each event takes its own fields, and one unknown field voids the whole answer.
    id: "invalid-output",
    level: Error(HookFailed),
    help: "print only what the event takes, and log to stderr",
    check: |evidence| super::failure::check(&RULE, evidence),
}
