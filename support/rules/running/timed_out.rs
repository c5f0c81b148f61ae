rule! {
    /// Codex killed a hook that had not ended in time.
    ///
    /// To Codex a hook runs on for as long as some process holds its output open.
    id: "timed-out",
    level: Error(HookFailed),
    help: "make it quicker, or raise its `timeout`",
    check: |evidence| super::failure::check(&RULE, evidence),
}
