//! One test for each scenario, release and axis, named `<topic>/<what_happens>::<release>[+<model>][+<surface>]`,
//! and the checks that each selected release needs.

mod axes;
mod examples;
mod review;
mod scenario;
mod schema;

use std::{env, path::PathBuf, process::ExitCode};

use hooktrace::{
    Codex,
    internal::{self, Axis, Key, Target},
};
use libtest_mimic::{Arguments, Failed, Trial};

/// The folder that holds `tests/scenarios` and `snapshots`. It is read at run time, for an archive moves.
fn root() -> PathBuf {
    let root = env::var_os("INSTA_WORKSPACE_ROOT").or(env::var_os("CARGO_MANIFEST_DIR"));
    root.map_or(env!("CARGO_MANIFEST_DIR").into(), PathBuf::from)
}

fn catalogue() -> Result<Vec<internal::Entry>, hooktrace::Error> {
    internal::load(&[root().join("tests/scenarios")], Some(&root().join("snapshots")))
}

/// Codex is fetched when the test runs, never when it is listed.
fn trial(
    name: &str,
    target: &Target,
    axis: &Axis,
    test: impl FnOnce(Codex) -> Result<(), Failed> + Send + 'static,
) -> Trial {
    let target = target.clone();
    Trial::test(format!("{name}::{}{axis}", target.version), move || test(target.fetch()?))
}

fn every_trial() -> Result<Vec<Trial>, Failed> {
    let (targets, mut trials) = (internal::selected_releases()?, vec![review::trial()]);
    let selection = axes::Selection::from_environment()?;
    for entry in catalogue()? {
        let runs = selection.runs(&entry, &targets);
        trials.extend(scenario::trials(entry, runs));
    }
    trials.extend(examples::trials(&targets)?);
    trials.extend(targets.iter().flat_map(schema::trials));
    Ok(trials)
}

/// nextest starts a process for each test, which need not read the whole catalogue or ask npm for `latest` again.
fn named_scenario(arguments: &Arguments) -> Option<Vec<Trial>> {
    let (name, key) = arguments.filter.as_ref().filter(|_| arguments.exact && !arguments.list)?.rsplit_once("::")?;
    let file = root().join(format!("tests/scenarios/{name}.toml"));
    let snapshots = root().join("snapshots");
    let entry = internal::load(&[file], Some(&snapshots)).ok()?.pop().filter(|entry| entry.name == name)?;
    let Key { release, axis } = key.parse().ok()?;
    env::var_os("CODEX_BIN").is_none().then(|| scenario::trials(entry, vec![(Target::release(release), axis)]))
}

fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    match named_scenario(&arguments).map_or_else(every_trial, Ok) {
        Ok(trials) => libtest_mimic::run(&arguments, trials).exit_code(),
        Err(error) => {
            eprintln!("{}", error.message().unwrap_or_default());
            ExitCode::from(2)
        }
    }
}
