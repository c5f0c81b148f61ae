//! One test for each scenario and release, named `<topic>/<what_happens>::<release>`, and the
//! checks that each selected release needs.

mod examples;
mod review;
mod scenario;
mod schema;

use std::{env, path::PathBuf, process::ExitCode};

use hooktrace::{
    Codex, Outcome, Scenario,
    internal::{self, Target},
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

fn run(scenario: &Scenario, codex: &Codex) -> Result<Outcome, Failed> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(scenario.run(codex))?)
}

/// Codex is fetched when the test runs, never when it is listed.
fn trial(name: &str, target: &Target, test: impl FnOnce(Codex) -> Result<(), Failed> + Send + 'static) -> Trial {
    let target = target.clone();
    Trial::test(format!("{name}::{}", target.version), move || test(target.fetch()?))
}

fn every_trial() -> Result<Vec<Trial>, Failed> {
    let (targets, mut trials) = (internal::selected_releases()?, vec![review::trial()]);
    for entry in catalogue()? {
        trials.extend(scenario::trials(entry, &targets));
    }
    trials.extend(examples::trials(&targets)?);
    trials.extend(targets.iter().flat_map(schema::trials));
    Ok(trials)
}

/// nextest starts a process for each test, which need not read the whole catalogue or ask npm for `latest` again.
fn named_scenario(arguments: &Arguments) -> Option<Vec<Trial>> {
    let (name, release) =
        arguments.filter.as_ref().filter(|_| arguments.exact && !arguments.list)?.rsplit_once("::")?;
    let file = root().join(format!("tests/scenarios/{name}.toml"));
    let snapshots = root().join("snapshots");
    let entry = internal::load(&[file], Some(&snapshots)).ok()?.pop().filter(|entry| entry.name == name)?;
    env::var_os("CODEX_BIN").is_none().then_some(scenario::trials(entry, &[Target::release(release.parse().ok()?)]))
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
