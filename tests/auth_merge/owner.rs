//! What root writes in another user's home stays that user's. Only root can set this up.

use std::{
    fs,
    os::unix::fs::{MetadataExt, chown},
};

use rstest::rstest;

use crate::{archives::*, fixture::*};

/// A user and a group other than those that run the tests.
const OTHER: (u32, u32) = (4242, 4343);

fn give_away(homes: &Homes, name: &str) {
    assert_ne!(owner_of(homes, name), OTHER);
    chown(homes.path(name), Some(OTHER.0), Some(OTHER.1)).expect("this test needs root");
}

fn owner_of(homes: &Homes, name: &str) -> (u32, u32) {
    let metadata = fs::symlink_metadata(homes.path(name)).unwrap();
    (metadata.uid(), metadata.gid())
}

#[rstest]
#[case::replaced(DESTINATION)]
#[case::seeded("host")]
#[ignore = "needs root"]
fn apply_leaves_the_login_with_its_owner(#[case] owned: &str) {
    let homes = Homes::holding(login(NEW), login(OLD));
    if owned != DESTINATION {
        fs::remove_file(homes.path(DESTINATION)).unwrap();
    }
    give_away(&homes, owned);
    homes.run(&["apply", "--seed-if-dest-absent", SOURCE, DESTINATION]).code(10);
    assert_eq!(homes.read(DESTINATION), login(NEW));
    assert_eq!(owner_of(&homes, DESTINATION), OTHER);
    assert_eq!(owner_of(&homes, "host/auth.json.lock"), OTHER);
}

#[test]
#[ignore = "needs root"]
fn extract_gives_the_files_to_the_owner_of_the_home() {
    let homes = Homes::new();
    homes.write("home.tar", tar(&[file("auth.json", &login(NEW)), file("skills/a.md", ""), symlink("out", "../host")]));
    give_away(&homes, "sandbox");
    homes.run(EXTRACT).code(0);
    for name in ["auth.json", "auth.json.lock", "skills", "skills/a.md", "out"] {
        assert_eq!(owner_of(&homes, &format!("sandbox/{name}")), OTHER, "{name}");
    }
    assert_ne!(owner_of(&homes, "host"), OTHER);
}
