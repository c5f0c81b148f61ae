//! The tap: stands between Codex and one hook, logs what passes, and ends as the hook does.

use std::{
    collections::VecDeque,
    ffi::{OsStr, OsString},
    io::{self, Read, Write},
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::Path,
    process::{Child, Command, Stdio},
    sync::Arc,
    thread,
    time::Instant,
};

use super::{
    NO_WITNESS,
    feed::{Feed, Payload},
    instruments,
    log::{Entry, Log},
    places::Places,
    sabotage,
    witness::Witness,
};
use crate::{
    domain::observation::{GAP, Moment},
    os::process,
};

const KEPT_START: usize = 256 << 10;
/// A hook's verdict, or its error, comes last.
const KEPT_END: usize = 64 << 10;

/// The arguments are the observer's folder, the shell, the hook's command, and `NAME=VALUE`s to set for it.
pub(crate) fn serve(arguments: &[OsString]) -> io::Result<()> {
    let began = Moment::now();
    let [folder, shell, command, variables @ ..] = arguments else { return Err(io::ErrorKind::InvalidInput.into()) };
    let mut launch = Command::new(shell);
    launch.arg("-c").arg(command).envs(variables.iter().filter_map(|variable| name_and_value(variable)));
    let (folder, command) = (Path::new(folder), command.to_string_lossy());
    let Ok(log) = Log::begin(folder, command.to_string(), began).map(Arc::new) else { return Err(launch.exec()) };
    process::ignore_broken_pipes();
    let places = Places::of_this_process(folder.parent().unwrap_or(folder), &command);
    let is_inspected = instruments::attach(&mut launch, folder, &log);
    let payload = Payload::take(&log)?;
    let sabotage =
        payload.event.as_ref().and_then(|event| sabotage::prepare(&mut launch, event, folder, &log, &places));
    let mut witness = Witness::new(&log, &places, sabotage, !folder.join(NO_WITNESS).exists());
    let (feed, stdin, feeder) = Feed::start(payload, &log)?;
    let mut hook = witness.spawn(launch.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let started = Instant::now();
    // It holds the hook's stdin open.
    drop(launch);
    let watchdog = start_watchdog(&hook, &log);
    let (stdout, stderr) = (hook.stdout.take(), hook.stderr.take());
    // To Codex a hook runs until it has exited and nothing holds its output open, in either order.
    let (status, closed) = thread::scope(|scope| {
        let relays = [
            scope.spawn(|| stdout.map(|output| relay(output, io::stdout(), "stdout", &log))),
            scope.spawn(|| stderr.map(|output| relay(output, io::stderr(), "stderr", &log))),
        ];
        let status = hook.wait()?;
        let (stdin_unread, millis) = (feed.finish(), started.elapsed().as_millis() as u64);
        log.add(&Entry::Ended { exit: status.into(), stdin_unread, millis });
        witness.finish();
        if is_inspected {
            log.add(&Entry::Inspected(instruments::read(&log, &places).into()));
        }
        watchdog.and_then(|mut watchdog| watchdog.kill().and_then(|()| watchdog.wait())).ok();
        io::Result::Ok((status, relays.into_iter().filter_map(|relay| relay.join().ok()?).max()))
    })?;
    log.add(&Entry::OutputClosed { millis: (closed.unwrap_or(started) - started).as_millis() as u64 });
    feeder.join().ok();
    process::end_with(status)
}

fn name_and_value(variable: &OsStr) -> Option<(&OsStr, &OsStr)> {
    let mut parts = variable.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    parts.next().zip(parts.next())
}

/// On a time-out, old releases kill only the process that they started, which is the tap. That closes the
/// stdin of this small shell, which then kills the hook. It shares the log's lock, so the run waits for it.
fn start_watchdog(hook: &Child, log: &Log) -> io::Result<Child> {
    let mut watchdog = Command::new("/bin/sh");
    watchdog.args(["-c", &format!("read -r line; kill -9 {}", hook.id())]).env_clear().current_dir("/");
    watchdog.stdin(Stdio::piped()).stdout(log.file.try_clone()?).stderr(Stdio::null()).spawn()
}

/// Passes one of the hook's outputs to Codex. Logs its start as it comes, and its end once that is known.
/// Says when it was closed.
fn relay(mut from: impl Read, mut to: impl Write, stream: &str, log: &Log) -> Instant {
    let (mut buffer, mut passed, mut end) = (vec![0; 64 << 10], 0, VecDeque::new());
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let chunk = &buffer[..length];
        let (start, rest) = chunk.split_at(length.min(KEPT_START.saturating_sub(passed)));
        log.add_bytes(stream, start);
        if !rest.is_empty() && end.is_empty() {
            log.add_bytes(stream, GAP.as_bytes());
        }
        passed += length;
        end.extend(rest);
        end.drain(..end.len().saturating_sub(KEPT_END));
        if to.write_all(chunk).and_then(|()| to.flush()).is_err() {
            break;
        }
    }
    log.add_bytes(stream, end.make_contiguous());
    Instant::now()
}
