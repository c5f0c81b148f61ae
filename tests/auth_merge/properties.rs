//! What holds for any input. The seed is fixed, so a failure repeats.

use chrono::{DateTime, FixedOffset, SecondsFormat};
use hooktrace::auth::{self, ApplyOptions};
use predicates::str::is_match;
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};

use crate::fixture::*;

/// Seconds and nanoseconds, from ranges small enough for ties to be common.
type Instant = (i64, u32);

fn stamped_login() -> impl Strategy<Value = (Instant, String)> {
    (0..3_i64, 0..3_u32, -12..=12, any::<bool>()).prop_map(|(seconds, nanos, hours, spaced)| {
        let stamp = DateTime::from_timestamp(1_800_000_000 + seconds, nanos)
            .unwrap()
            .with_timezone(&FixedOffset::east_opt(hours * 3600).unwrap())
            .to_rfc3339_opts(SecondsFormat::AutoSi, true)
            .replace('T', if spaced { " " } else { "T" });
        ((seconds, nanos), login(&stamp))
    })
}

fn damaged_login() -> impl Strategy<Value = Vec<u8>> {
    let splice = (any::<Index>(), 0..8_usize, vec(any::<u8>(), 0..4));
    (stamped_login(), splice).prop_map(|((_, login), (at, removed, inserted))| {
        let mut bytes = login.into_bytes();
        let start = at.index(bytes.len());
        bytes.splice(start..(start + removed).min(bytes.len()), inserted);
        bytes
    })
}

fn any_file() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![
        4 => stamped_login().prop_map(|(_, login)| login.into_bytes()),
        3 => damaged_login(),
        1 => Just(api_key().into_bytes()),
        1 => Just(other_account(NEW).into_bytes()),
        2 => vec(vec(any::<u8>(), 0..40), 0..40).prop_map(|noise| noise.join(SECRET.as_bytes())),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1020),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn never_replaces_in_both_directions(first in any_file(), second in any_file()) {
        let homes = Homes::holding(first, second);
        let wins = |from, to| auth::decide(homes.path(from), homes.path(to)).replaces();
        prop_assert!(!(wins(SOURCE, DESTINATION) && wins(DESTINATION, SOURCE)));
    }

    #[test]
    fn apply_never_moves_a_stamp_back(
        mut newest in stamped_login(),
        sources in vec(stamped_login(), 1..6),
    ) {
        let homes = Homes::holding("", &newest.1);
        for (instant, source) in sources {
            homes.write(SOURCE, &source);
            auth::apply(homes.path(SOURCE), homes.path(DESTINATION), ApplyOptions::default())?;
            if instant > newest.0 {
                newest = (instant, source);
            }
            prop_assert_eq!(&homes.read(DESTINATION), &newest.1);
        }
    }

    #[test]
    fn arbitrary_bytes_never_panic_or_leak(source in any_file(), destination in any_file()) {
        let homes = Homes::holding(source, destination);
        for command in ["decide", "apply"] {
            let assert = homes.run(&[command, "--explain", SOURCE, DESTINATION]);
            assert.code(predicates::iter::in_iter([10, 20])).stderr(is_match("^(codex-auth-merge: warning: .*\n)?$").unwrap());
        }
        homes.run(&["extract", "host", SOURCE]).code(1);
    }
}
