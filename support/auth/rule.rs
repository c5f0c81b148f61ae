//! The merge rule: should the destination be replaced by the source?

use std::{cmp::Ordering, fmt, path::Path};

use super::{
    file::{self, Contents},
    login::{self, Defect, Login, Subscription},
};

/// One of the two files being compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The file that might be installed.
    Source,
    /// The file that might be replaced.
    Destination,
}

/// The rule's answer, named for its reason. `Display` gives that reason in words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Replace: the source is a later refresh of the same account.
    SourceNewer,
    /// Replace: seeding was asked for, the source is usable and there is no destination.
    Seed,
    /// Keep: both were refreshed at the same instant.
    Tie,
    /// Keep: the destination was refreshed later.
    SourceOlder,
    /// Keep: the account ids differ.
    OtherAccount,
    /// Keep: this side's `last_refresh` is absent, null or unparseable.
    NoStamp(Side),
    /// Keep: this side is an API-key login.
    ApiKey(Side),
    /// Keep: this side holds no login that the rule can judge.
    Unusable(Side, Defect),
    /// Keep: the source could never be refreshed.
    NoRefreshToken,
    /// Keep: Codex would load the destination as a subscription, but not the source.
    SourceWouldNotLoad,
}

impl Decision {
    /// Whether the source wins.
    #[must_use]
    pub fn replaces(self) -> bool {
        matches!(self, Self::SourceNewer | Self::Seed)
    }
}

/// Says whether `destination` should be replaced by `source`, and changes nothing.
///
/// The source wins only as a strictly later refresh of the same subscription account. A file that
/// cannot be read is a reason to keep the destination, not an error.
#[must_use]
pub fn decide(source: impl AsRef<Path>, destination: impl AsRef<Path>) -> Decision {
    judge(&Login::classify(&file::read(source.as_ref())), &Login::classify(&file::read(destination.as_ref())))
}

pub(super) fn judge(source: &Login, destination: &Login) -> Decision {
    match (source, destination) {
        (Login::Unusable(defect), _) => Decision::Unusable(Side::Source, *defect),
        (Login::ApiKey, _) => Decision::ApiKey(Side::Source),
        (Login::Subscription(source), _) if !source.has_refresh_token => Decision::NoRefreshToken,
        (_, Login::Unusable(defect)) => Decision::Unusable(Side::Destination, *defect),
        (_, Login::ApiKey) => Decision::ApiKey(Side::Destination),
        (Login::Subscription(source), Login::Subscription(destination)) => compare(source, destination),
    }
}

/// Whether keeping only `winner` gives up a credential. A spent refresh token does not count.
pub(super) fn discards_login(winner: &Contents, loser: &Contents) -> bool {
    let kept = login::credentials(winner);
    let is_spent = judge(&Login::classify(winner), &Login::classify(loser)).replaces();
    let mut lost = login::credentials(loser).into_iter().filter(|credential| !kept.contains(credential));
    lost.any(|(place, _)| !(is_spent && place == login::REFRESH_TOKEN))
}

pub(super) fn can_seed(source: &Login) -> bool {
    match source {
        Login::Unusable(_) => false,
        Login::ApiKey => true,
        Login::Subscription(subscription) => subscription.has_refresh_token,
    }
}

fn compare(source: &Subscription, destination: &Subscription) -> Decision {
    if source.account_id != destination.account_id {
        return Decision::OtherAccount;
    }
    let Some(source_stamp) = source.last_refresh else {
        return Decision::NoStamp(Side::Source);
    };
    let Some(destination_stamp) = destination.last_refresh else {
        return Decision::NoStamp(Side::Destination);
    };
    match source_stamp.cmp(&destination_stamp) {
        Ordering::Less => Decision::SourceOlder,
        Ordering::Equal => Decision::Tie,
        Ordering::Greater if source.fitness.falls_short_of(destination.fitness) => Decision::SourceWouldNotLoad,
        Ordering::Greater => Decision::SourceNewer,
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Source => "the source",
            Self::Destination => "the destination",
        })
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SourceNewer => f.write_str("the source is a later refresh of the same account"),
            Self::Seed => f.write_str("the source is usable and the destination did not exist"),
            Self::Tie => f.write_str("both were refreshed at the same instant"),
            Self::SourceOlder => f.write_str("the source is older than the destination"),
            Self::OtherAccount => f.write_str("the two logins belong to different accounts"),
            Self::NoStamp(side) => write!(f, "{side} has no RFC 3339 last_refresh"),
            Self::ApiKey(side) => write!(f, "{side} is an API-key login"),
            Self::Unusable(side, defect) => write!(f, "{side} {defect}"),
            Self::NoRefreshToken => f.write_str("the source has no refresh token"),
            Self::SourceWouldNotLoad => f.write_str("Codex would not load the source as a subscription login"),
        }
    }
}
