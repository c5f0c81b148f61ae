//! `cargo bench`: hooktrace against a bare client, and how its cost grows. Linux only.
//! An argument picks one part: `latency`, `growth`, `check`, `guards`, `replay` or `doctor`.

mod bare;

use std::{
    env, fs,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use hooktrace::Codex;
use serde_json::{Value, json};

const RELEASE: &str = "0.177.3";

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

fn timed(command: &mut Command) -> Duration {
    let began = Instant::now();
    assert!(command.status().unwrap().success(), "{command:?}");
    began.elapsed()
}

type Contestant<'a> = (&'a str, &'a dyn Fn() -> Duration);

/// Prints the median of each, and its ratio to the first.
fn race(title: &str, rounds: usize, contestants: &[Contestant]) {
    let mut times = vec![Vec::new(); contestants.len()];
    for _ in 0..rounds {
        contestants.iter().zip(&mut times).for_each(|((_, run), times)| times.push(run()));
    }
    let medians: Vec<_> = times.iter_mut().map(|times| *times.select_nth_unstable(rounds / 2).1).collect();
    println!("{title} on Codex {RELEASE}, median of {rounds} interleaved runs");
    for ((name, _), median) in contestants.iter().zip(&medians) {
        println!("{name:32}{:6} ms{:7.2}×", median.as_millis(), median.div_duration_f64(medians[0]));
    }
}

fn latency(codex: &Codex) {
    let folder = scenarios(1, 3, 1);
    timed(hooktrace(folder.path()).arg("--bless"));
    let with = |flags: &[&str]| timed(hooktrace(folder.path()).args(flags));
    race(
        "One three-hook turn",
        31,
        &[
            ("bare client, no transcript", &|| bare::turn(codex.path(), true)),
            ("bare client", &|| bare::turn(codex.path(), false)),
            ("hooktrace run", &|| with(&[])),
            ("hooktrace run --uncontained", &|| with(&["--uncontained"])),
            ("hooktrace run --no-witness", &|| with(&["--no-witness"])),
            ("hooktrace run --model default", &|| with(&["--model", "default"])),
            ("hooktrace run --surface exec", &|| with(&["--surface", "exec"])),
            ("hooktrace run --surface tui", &|| with(&["--surface", "tui"])),
            ("hooktrace run --stock", &|| with(&["--stock"])),
        ],
    );
}

fn check() {
    let events = "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse PreCompact PostCompact SubagentStop Stop";
    let hook = json!([{ "hooks": [{ "type": "command", "command": bare::HOOK }] }]);
    let hooks: Value = events.split(' ').map(|event| (event, hook.clone())).collect();
    let (scenario, folder) = (scenarios(1, 3, 1), tempfile::tempdir().unwrap());
    fs::write(folder.path().join("hooks.json"), json!({ "hooks": hooks }).to_string()).unwrap();
    let check = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hooktrace"));
        timed(command.args(["check", "hooks.json", "--codex", RELEASE]).current_dir(&folder).stdout(Stdio::null()))
    };
    let one = || timed(hooktrace(scenario.path()).arg("--no-snapshots"));
    race("Trivial hooks for nine events", 7, &[("one scenario", &one), ("check", &check)]);
}

fn guards() {
    let table = |rows: usize| {
        let rows: Vec<_> = (0..rows).map(|number| format!("touch {number}")).collect();
        let text =
            format!("[[hook]]\nevent = 'PreToolUse'\ncommand = '{}'\n[guard]\nmust_allow = {rows:?}", bare::HOOK);
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("table.toml"), text).unwrap();
        folder
    };
    let run = |folder: tempfile::TempDir| timed(hooktrace(folder.path()).arg("--no-snapshots"));
    race("A guard table", 3, &[("one scenario", &|| run(scenarios(1, 3, 1))), ("500 rows", &|| run(table(500)))]);
    println!("{:32}{:6} ms, once", "5,000 rows", run(table(5_000)).as_millis());
}

fn replay(codex: &Codex) {
    const CALLS: usize = 1_000;
    let (folder, hook) =
        (tempfile::tempdir().unwrap(), json!([{ "hooks": [{ "type": "command", "command": bare::HOOK }] }]));
    let hooks: Value = bare::CALL_EVENTS.into_iter().map(|event| (event, hook.clone())).collect();
    fs::write(folder.path().join("hooks.json"), json!({ "hooks": hooks }).to_string()).unwrap();
    let output = format!("Wall time: 1 seconds\nProcess exited with code 0\nOutput:\n{}", bare::output());
    let call = |number| {
        [
            bare::command(number),
            json!({ "type": "function_call_output", "call_id": format!("call{number}"), "output": output }),
        ]
    };
    let records =
        (0..CALLS).flat_map(call).map(|item| format!("{}\n", json!({ "type": "response_item", "payload": item })));
    let session = format!("{}\n{}", json!({ "type": "session_meta" }), records.collect::<String>());
    fs::write(folder.path().join("session.jsonl"), session).unwrap();

    let replay = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hooktrace"));
        command
            .args(["replay", "hooks.json", "session.jsonl", "--json", "--keep", "--codex", RELEASE])
            .current_dir(&folder);
        let (began, report) = (Instant::now(), command.output().unwrap().stdout);
        let (wall, report) = (began.elapsed(), serde_json::from_slice::<Value>(&report).unwrap());
        let sandbox = Path::new(report["releases"][0]["sandboxes"][0].as_str().unwrap());
        let journal: Value = serde_json::from_slice(&fs::read(sandbox.join("journal.json")).unwrap()).unwrap();
        fs::remove_dir_all(sandbox).unwrap();
        let came = |request: usize| journal["turns"][0]["requests"][request]["came"].as_u64().unwrap();
        let [first, last] = [0, CALLS - 100].map(|from| (came(from + 100) - came(from)) / 100_000);
        println!("a call of the first hundred took {first} ms, and one of the last {last} ms");
        wall
    };
    race(
        "A thousand calls",
        1,
        &[("bare client", &|| bare::replay(codex.path(), CALLS)), ("hooktrace replay", &replay)],
    );
}

fn doctor() {
    let home = |sessions: u64| {
        let home = tempfile::tempdir().unwrap();
        let hooks = bare::EVENTS
            .map(|event| format!("hooks.{event} = [{{ hooks = [{{ type = 'command', command = 'true' }}] }}]\n"));
        fs::write(home.path().join("config.toml"), hooks.concat()).unwrap();
        fs::create_dir(home.path().join("sessions")).unwrap();
        for number in 0..sessions {
            fs::File::create(home.path().join(format!("sessions/{number}.jsonl"))).unwrap().set_len(1 << 20).unwrap();
        }
        home
    };
    let examine = |home: &Path| {
        let (mut command, began) = (Command::new(env!("CARGO_BIN_EXE_hooktrace")), Instant::now());
        let output =
            command.args(["doctor", "--codex", RELEASE]).env("CODEX_HOME", home).current_dir(home).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("0 of 3 hooks will run"), "{output:?}");
        began.elapsed()
    };
    let (scenario, small, large) = (scenarios(1, 3, 1), home(0), home(2_048));
    race(
        "Three untrusted hooks",
        11,
        &[
            ("one scenario", &|| timed(hooktrace(scenario.path()).arg("--no-snapshots"))),
            ("doctor", &|| examine(small.path())),
            ("doctor, 2 GB of sessions", &|| examine(large.path())),
        ],
    );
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
    if env::args().any(|argument| argument == bare::EXEC_SERVER) {
        return bare::serve_commands();
    }
    let (codex, part) =
        (Codex::release(RELEASE).unwrap(), env::args().skip(1).find(|argument| !argument.starts_with('-')));
    let parts: [(_, &dyn Fn()); 6] = [
        ("latency", &|| latency(&codex)),
        ("growth", &growth),
        ("check", &check),
        ("guards", &guards),
        ("replay", &|| replay(&codex)),
        ("doctor", &doctor),
    ];
    parts.iter().filter(|(name, _)| part.as_ref().is_none_or(|part| part == name)).for_each(|(_, run)| run());
}
