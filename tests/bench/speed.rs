//! `cargo bench`: hooktrace against a bare client, and how its cost grows. Linux only.
//! An argument picks one part: `latency` or `growth`.

mod bare;

use std::{
    env, fs,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use hooktrace::Codex;

const RELEASE: &str = "0.177.3";
const ROUNDS: usize = 31;

fn hooktrace(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hooktrace"));
    command.args(["run", "--codex", RELEASE]).arg(folder).stdout(Stdio::null());
    command
}

/// A folder of scenarios, in each of which so many hooks take turns among the three events.
fn scenarios(count: usize, hooks: usize, turns: usize) -> tempfile::TempDir {
    let hook = |event| format!("[[hook]]\nevent = '{event}'\ncommand = '{}'\n", bare::HOOK);
    let text = bare::EVENTS.iter().cycle().take(hooks).map(hook).collect::<String>()
        + &"[[turn]]\nprompt = 'Hi.'\n".repeat(turns);
    let folder = tempfile::tempdir().unwrap();
    (0..count).for_each(|number| fs::write(folder.path().join(format!("{number}.toml")), &text).unwrap());
    folder
}

fn latency(codex: &Codex) {
    let folder = scenarios(1, 3, 1);
    assert!(hooktrace(folder.path()).arg("--bless").status().unwrap().success());
    let whole_process = |flags: &[&str]| {
        let began = Instant::now();
        assert!(hooktrace(folder.path()).args(flags).status().unwrap().success());
        began.elapsed()
    };
    let round = |_| {
        [
            bare::turn(codex.path(), true),
            bare::turn(codex.path(), false),
            whole_process(&[]),
            whole_process(&["--stock"]),
        ]
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let median =
        |column: usize| *rounds.iter().map(|round| round[column]).collect::<Vec<_>>().select_nth_unstable(ROUNDS / 2).1;
    println!("One three-hook turn on Codex {RELEASE}, median of {ROUNDS} interleaved runs");
    for (column, name) in
        ["bare client, no transcript", "bare client", "hooktrace run", "hooktrace run --stock"].iter().enumerate()
    {
        println!("{name:28}{:5} ms{:6.2}×", median(column).as_millis(), median(column).div_duration_f64(median(0)));
    }
}

/// Samples /proc until the process is a zombie, whose CPU times are final.
fn measure(name: &str, folder: &Path) {
    let (began, mut peak_kb) = (Instant::now(), 0.0);
    let mut child = hooktrace(folder).arg("--bless").spawn().unwrap();
    let read = |file| fs::read_to_string(format!("/proc/{}/{file}", child.id())).unwrap();
    while let Some(sample) =
        read("status").lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok())
    {
        peak_kb = sample;
        std::thread::sleep(Duration::from_millis(5));
    }
    let (wall, stat) = (began.elapsed().as_secs_f64(), read("stat"));
    let seconds: Vec<f64> =
        stat.split(' ').skip(13).take(4).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).collect();
    assert!(child.wait().unwrap().success());
    println!(
        "{name:16}{wall:8.2} s{:8.2} s{:10.2} s{:8.1} MB",
        seconds[0] + seconds[1],
        seconds[2] + seconds[3],
        peak_kb / 1e3_f64
    );
}

fn growth() {
    println!("{:16}{:>10}{:>10}{:>12}{:>11}", "", "wall", "own CPU", "child CPU", "own peak");
    [10, 100].iter().for_each(|&turns| measure(&format!("{turns} turns"), scenarios(1, 3, turns).path()));
    [10, 100].iter().for_each(|&hooks| measure(&format!("{hooks} hooks"), scenarios(1, hooks, 1).path()));
    [100, 1_000].iter().for_each(|&count| measure(&format!("{count} scenarios"), scenarios(count, 3, 1).path()));
}

fn main() {
    let (codex, part) =
        (Codex::release(RELEASE).unwrap(), env::args().skip(1).find(|argument| !argument.starts_with('-')));
    if part.as_ref().is_none_or(|part| part == "latency") {
        latency(&codex);
    }
    if part.as_ref().is_none_or(|part| part == "growth") {
        growth();
    }
}
