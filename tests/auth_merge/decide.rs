//! The rule, row by row. Each row also goes through `apply`, which must agree and act on it.

use std::fs::File;

use predicates::str::contains;
use rstest::rstest;
use serde_json::{Value, json};

use crate::fixture::*;

#[track_caller]
fn check(source: &str, destination: &str, code: i32, reason: &str) {
    let homes = Homes::holding(source, destination);
    let before = homes.tree();
    let silent = homes.run(&["decide", SOURCE, DESTINATION]);
    silent.code(code).stdout("").stderr("");
    let explained = homes.run(&["decide", "--explain", SOURCE, DESTINATION]);
    explained.code(code).stdout(contains(reason)).stderr("");
    assert_eq!(homes.tree(), before);

    let applied = homes.run(&["apply", SOURCE, DESTINATION]);
    applied.code(code).stdout("");
    let winner = if code == 10 { source } else { destination };
    assert_eq!(homes.read(DESTINATION), winner);
    assert_eq!(homes.read(SOURCE), source);
}

/// As in Paperclip's tests: no `auth_mode`, and an id token that is not a JWT.
fn plain(stamp: &str) -> String {
    login(stamp).without("/auth_mode").without("/OPENAI_API_KEY").with("/tokens/id_token", format!("{SECRET}-id"))
}

/// An id token with three parts, but no claims in them.
fn opaque(stamp: &str) -> String {
    login(stamp).with("/tokens/id_token", "aaa.bbb.ccc")
}

fn unstamped() -> String {
    plain(NEW).without("/last_refresh")
}

#[rstest]
#[case::source_newer(plain(NEW), plain(OLD), 10, "later refresh")]
#[case::tie(plain(NEW), plain(NEW) + "\n", 20, "same instant")]
#[case::source_older(plain(OLD), plain(NEW), 20, "source is older")]
#[case::other_account(plain(NEW), other_account(OLD), 20, "different accounts")]
#[case::source_unstamped(unstamped(), plain(OLD), 20, "source has no RFC")]
#[case::destination_unstamped(plain(NEW), unstamped(), 20, "destination has no RFC")]
#[case::both_unstamped(unstamped(), unstamped() + "\n", 20, "source has no RFC")]
#[case::source_stamp_unparseable(plain(SECRET), plain(OLD), 20, "source has no RFC")]
#[case::destination_stamp_unparseable(plain(NEW), plain(SECRET), 20, "destination has no RFC")]
#[case::source_api_key(api_key(), plain(OLD), 20, "source is an API-key")]
#[case::destination_api_key(plain(NEW), api_key(), 20, "destination is an API-key")]
#[case::both_api_keys(api_key(), api_key() + "\n", 20, "source is an API-key")]
#[case::kinds_differ(plain(NEW), plain(OLD).with("/OPENAI_API_KEY", SECRET), 20, "destination is an API-key")]
#[case::source_broken(broken_json(), plain(OLD), 20, "source is not a JSON")]
#[case::destination_broken(plain(NEW), broken_json(), 20, "destination is not a JSON")]
fn paperclip_matrix(#[case] source: String, #[case] destination: String, #[case] code: i32, #[case] reason: &str) {
    check(&source, &destination, code, reason);
}

#[rstest]
#[case::one_nanosecond_later("2026-03-01T10:00:00.000000001Z", 10, "later refresh")]
#[case::space_for_t("2026-03-01 10:00:01Z", 10, "later refresh")]
#[case::later_but_sorts_earlier("2026-03-01T06:00:00-05:00", 10, "later refresh")]
#[case::earlier_but_sorts_later("2026-03-01T11:00:00+02:00", 20, "source is older")]
#[case::same_instant_in_another_zone("2026-03-01T12:00:00.000+02:00", 20, "same instant")]
#[case::date_only("2027-01-01", 20, "no RFC 3339")]
#[case::no_zone("2027-01-01T00:00:00", 20, "no RFC 3339")]
#[case::february_30("2027-02-30T00:00:00Z", 20, "no RFC 3339")]
#[case::null(Value::Null, 20, "no RFC 3339")]
#[case::number(1_900_000_000, 20, "no RFC 3339")]
fn stamps_are_instants(#[case] stamp: impl Into<Value>, #[case] code: i32, #[case] reason: &str) {
    let source = login(NEW).with("/last_refresh", stamp);
    check(&source, &login(OLD), code, reason);
}

#[rstest]
#[case::chatgpt_mode_beats_a_key(login(NEW).with("/OPENAI_API_KEY", SECRET), 10, "later refresh")]
#[case::null_mode_is_no_mode(login(NEW).with("/auth_mode", Value::Null), 10, "later refresh")]
#[case::unknown_fields(login(NEW).with("/added_later", SECRET), 10, "later refresh")]
#[case::padded_account(login(NEW).with("/tokens/account_id", format!(" {SECRET}-account ")), 10, "later refresh")]
#[case::account_in_other_case(login(NEW).with("/tokens/account_id", format!("{SECRET}-ACCOUNT")), 20, "different accounts")]
#[case::apikey_mode_beats_tokens(login(NEW).with("/auth_mode", "apikey").with("/OPENAI_API_KEY", SECRET), 20, "API-key")]
#[case::apikey_mode_without_a_key(login(NEW).with("/auth_mode", "apikey"), 20, "no complete login")]
#[case::unknown_mode(login(NEW).with("/auth_mode", SECRET), 20, "auth_mode other than")]
#[case::no_refresh_token(login(NEW).without("/tokens/refresh_token"), 20, "no refresh token")]
#[case::blank_refresh_token(login(NEW).with("/tokens/refresh_token", " "), 20, "no refresh token")]
#[case::no_account(login(NEW).without("/tokens/account_id"), 20, "no complete login")]
#[case::tokens_not_an_object(login(NEW).with("/tokens", SECRET), 20, "no complete login")]
#[case::byte_order_mark(format!("\u{feff}{}", login(NEW)), 20, "not a JSON object")]
#[case::array(format!("[{}]", login(NEW)), 20, "not a JSON object")]
#[case::deep_nesting("[".repeat(100_000), 20, "not a JSON object")]
#[case::empty(String::new(), 20, "not a JSON object")]
fn a_newer_source_is_classified(#[case] source: String, #[case] code: i32, #[case] reason: &str) {
    check(&source, &login(OLD), code, reason);
}

#[rstest]
#[case::id_token_not_a_jwt(plain(NEW))]
#[case::no_id_token(login(NEW).without("/tokens/id_token"))]
#[case::no_access_token(login(NEW).without("/tokens/access_token"))]
#[case::key_of_the_wrong_type(login(NEW).with("/OPENAI_API_KEY", 7))]
#[case::blank_key_and_no_mode(login(NEW).without("/auth_mode").with("/OPENAI_API_KEY", ""))]
#[case::personal_token_and_no_mode(login(NEW).without("/auth_mode").with("/personal_access_token", SECRET))]
#[case::bedrock_key_and_no_mode(login(NEW).without("/auth_mode").with("/bedrock_api_key", json!({ "api_key": SECRET, "region": "r" })))]
#[case::mistyped_bedrock_key(login(NEW).with("/bedrock_api_key", SECRET))]
#[case::payload_not_json(opaque(NEW))]
#[case::repeated_field(login(NEW).replacen('{', r#"{"last_refresh":null,"#, 1))]
fn what_codex_would_not_load_replaces_only_its_like(#[case] source: String) {
    check(&source, &login(OLD), 20, "would not load");
    check(&source, &plain(OLD), 10, "later refresh");
}

#[test]
fn a_flaw_that_both_share_excuses_no_other() {
    check(&opaque(NEW), &opaque(OLD), 10, "later refresh");
    check(&opaque(NEW).without("/tokens/access_token"), &opaque(OLD), 20, "would not load");
    check(&opaque(NEW).with("/bedrock_access_keys", 7), &opaque(OLD), 20, "would not load");
}

#[test]
fn decide_keeps_the_destination_when_given_a_folder() {
    let homes = Homes::holding(login(NEW), login(OLD));
    let assert = homes.run(&["decide", "--explain", "sandbox", DESTINATION]);
    assert.code(20).stdout("keep: the source is not a regular file\n");
}

#[test]
fn a_destination_without_a_refresh_token_can_be_replaced() {
    let destination = login(OLD).without("/tokens/refresh_token");
    check(&login(NEW), &destination, 10, "later refresh");
}

#[test]
fn the_size_limit_is_one_mebibyte() {
    let at_limit = login(NEW) + &" ".repeat((1 << 20) - login(NEW).len());
    check(&at_limit, &login(OLD), 10, "later refresh");
    check(&(at_limit + " "), &login(OLD), 20, "larger than 1 MiB");
}

#[rstest]
#[case::missing("missing", "does not exist")]
#[case::fifo("fifo", "is not a regular file")]
#[case::endless_device("/dev/zero", "is not a regular file")]
#[case::link_loop("loop", "cannot be read")]
#[case::huge("huge", "is larger than 1 MiB")]
fn what_cannot_be_read_keeps_the_destination(
    #[case] odd: &str,
    #[case] reason: &str,
    #[values("decide", "apply")] command: &str,
) {
    let homes = Homes::holding(login(NEW), login(OLD));
    homes.fifo("fifo");
    homes.link("loop", "loop");
    let sparse = File::create(homes.path("huge")).unwrap();
    sparse.set_len(64 << 30).unwrap();

    let as_source = homes.run(&[command, "--explain", odd, DESTINATION]);
    as_source.code(20).stdout(format!("keep: the source {reason}\n"));
    let as_destination = homes.run(&["decide", "--explain", SOURCE, odd]);
    as_destination.code(20).stdout(format!("keep: the destination {reason}\n"));
}
