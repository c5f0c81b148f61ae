rule! {
    /// A hook's own script or program did not start, so it did none of its job.
    ///
    /// Python and the shells exit 2 for a script that they cannot open or parse, and Codex takes that for a refusal.
    /// `|| true` makes a 0 of it. Both count as failures here.
    id: "cannot-start",
    level: Error(HookFailed),
    help: "run its command yourself, on the input that `check --stdin-of HOOK` prints",
    check: |evidence| super::failure::check(&RULE, evidence),
}
