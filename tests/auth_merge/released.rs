//! Every public item of `hooktrace::auth` in 0.1.0, used as a dependent crate would. Add to this file; change nothing.

use std::{
    fmt::{Debug, Display},
    fs::File,
    io::ErrorKind,
    panic::UnwindSafe,
    time::Duration,
};

use hooktrace::auth::{ApplyOptions, Decision, Defect, Error, Side, apply, decide, extract};

use crate::{archives::*, fixture::*};

fn words<T: Copy + Debug + Display + Eq + Send + Sync + UnwindSafe>(value: T) -> String {
    value.to_string()
}

#[test]
fn the_three_functions() {
    fn plain_data<T: Copy + Debug + Default + Send + Sync>(value: T) -> T {
        value
    }
    let homes = homes(&login(NEW), host_archive(&login(OLD)));
    let (source, destination) = (homes.path(SOURCE), homes.path(DESTINATION));
    let options = plain_data(ApplyOptions::default().seed_if_dest_absent(true).lock_wait(Duration::ZERO));

    let decision: Decision = decide(source.to_str().unwrap(), &destination);
    assert_eq!(decision, Decision::SourceNewer);
    let extracted: Result<Decision, Error> = extract(homes.path("sandbox"), homes.path("home.tar").as_path());
    assert_eq!(extracted.unwrap(), Decision::SourceNewer);
    let seeded: Result<Decision, Error> = apply(&source, homes.path("new.json"), options);
    assert_eq!(seeded.unwrap(), Decision::Seed);
    let folder = apply(homes.path("sandbox"), &destination, options);
    assert_eq!(folder.unwrap(), Decision::Unusable(Side::Source, Defect::NotAFile));

    let lock = File::create(homes.path("host/auth.json.lock")).unwrap();
    lock.lock().unwrap();
    assert!(matches!(apply(&source, &destination, options), Err(Error::LockBusy(Duration::ZERO))));
}

#[test]
fn decisions_sides_and_defects() {
    for (decision, replaces, said) in [
        (Decision::SourceNewer, true, "later refresh"),
        (Decision::Seed, true, "did not exist"),
        (Decision::Tie, false, "same instant"),
        (Decision::SourceOlder, false, "older"),
        (Decision::OtherAccount, false, "different accounts"),
        (Decision::NoStamp(Side::Source), false, "last_refresh"),
        (Decision::ApiKey(Side::Destination), false, "API-key"),
        (Decision::Unusable(Side::Source, Defect::Missing), false, "does not exist"),
        (Decision::NoRefreshToken, false, "no refresh token"),
        (Decision::SourceWouldNotLoad, false, "would not load"),
    ] {
        assert_eq!(decision.replaces(), replaces, "{decision:?}");
        assert!(words(decision).contains(said), "{decision:?}");
    }
    for side in [Side::Source, Side::Destination] {
        // A dependent may match a side with no wildcard.
        let said = match side {
            Side::Source => "the source",
            Side::Destination => "the destination",
        };
        assert_eq!(words(side), said);
    }
    for (defect, said) in [
        (Defect::Missing, "does not exist"),
        (Defect::Unreadable, "cannot be read"),
        (Defect::NotAFile, "not a regular file"),
        (Defect::TooLarge, "larger than"),
        (Defect::NotJson, "not a JSON object"),
        (Defect::OtherMode, "auth_mode"),
        (Defect::Incomplete, "no complete login"),
    ] {
        assert!(words(defect).contains(said), "{defect:?}");
    }
}

#[test]
fn errors() {
    let homes = Homes::new();
    let Err(Error::Io { action, cause, .. }) = extract(homes.path("sandbox"), homes.path("absent.tar")) else {
        panic!("a missing archive is an I/O error");
    };
    assert_eq!((action, cause.kind()), ("read the archive", ErrorKind::NotFound));
    for (error, said) in [
        (Error::LockBusy(Duration::ZERO), "lock"),
        (Error::BrokenArchive, "damaged"),
        (Error::EmptyArchive, "empty"),
        (Error::OversizedArchive, "16 GiB"),
        (Error::EscapingEntry, "outside"),
        (Error::SpecialEntry, "not a file"),
        (Error::PaxSparseEntry, "sparse"),
        (Error::ArchivedLogin(Defect::TooLarge), "auth.json"),
        (Error::HomeIsRoot, "root"),
    ] {
        let error: Box<dyn std::error::Error + Send + Sync> = error.into();
        assert!(error.to_string().contains(said), "{error:?}");
    }
}
