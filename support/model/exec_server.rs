//! A stand-in for Codex's exec server. It answers from the cue, and has no code to start a process or change a file.

use std::{
    collections::HashMap,
    ffi::OsString,
    io::{self, Write},
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::cue::Cue;
use crate::spec::tool_output::UNFINISHED;

const NO_SUCH_FILE: i32 = -32004;
const NO_SUCH_METHOD: i32 = -32601;
const FAILED: i32 = -32603;

type Answer = Result<Value, (i32, &'static str)>;

struct Server<'a> {
    cue: &'a Path,
    /// The last command's output and exit code, for the releases that ask for them.
    process: Option<(String, i32)>,
    /// The folder in which Codex last said that a patch in the shell lies.
    folder: PathBuf,
    notifications: Vec<Value>,
}

/// The one argument is the file of the cue.
pub(crate) fn serve(arguments: &[OsString]) -> io::Result<()> {
    let cue = Path::new(arguments.first().ok_or(io::ErrorKind::InvalidInput)?);
    let mut server = Server { cue, process: None, folder: PathBuf::new(), notifications: Vec::new() };
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let Some(id) = request.get("id") else { continue };
        let response = match server.answer(request["method"].as_str().unwrap_or_default(), &request["params"]) {
            Ok(result) => json!({ "id": id, "result": result }),
            Err((code, message)) => json!({ "id": id, "error": { "code": code, "message": message } }),
        };
        for message in [response].into_iter().chain(server.notifications.drain(..)) {
            writeln!(io::stdout(), "{message}")?;
        }
    }
    Ok(())
}

impl Server<'_> {
    fn answer(&mut self, method: &str, params: &Value) -> Answer {
        let path = path_in(params["path"].as_str().unwrap_or_default());
        let applies = || Cue::read(self.cue).filter(|cue| cue.returned.exit == Some(0));
        let content = || {
            let patch = applies().and_then(|cue| cue.call.command()).unwrap_or_default();
            let fitting = before(&patch).into_iter().filter(|(name, _)| path.ends_with(name));
            fitting.max_by_key(|(name, _)| name.len()).map(|(_, content)| content).ok_or((NO_SUCH_FILE, "no such file"))
        };
        let metadata = |is_file: bool, size: usize| json!({ "isFile": is_file, "isDirectory": !is_file, "isSymlink": false, "size": size, "createdAtMs": 0, "modifiedAtMs": 0 });
        Ok(match method {
            "initialize" => json!({ "sessionId": "hooktrace" }),
            "environment/info" => json!({ "shell": { "name": "bash", "path": "/bin/bash" } }),
            "process/start" => self.start(&params["processId"])?,
            "process/read" => {
                let (chunk, exit) = self.process.as_ref().ok_or((FAILED, "no such process"))?;
                let is_new = params["afterSeq"].as_u64().unwrap_or_default() < 1;
                let chunks = Vec::from_iter(is_new.then(|| json!({ "seq": 1, "stream": "stdout", "chunk": chunk })));
                json!({ "chunks": chunks, "nextSeq": 4, "exited": true, "exitCode": exit, "closed": true, "failure": null })
            }
            "process/write" => json!({ "status": "accepted" }),
            "process/terminate" => json!({ "running": false }),
            "fs/canonicalize" => {
                self.folder = path;
                json!({ "path": params["path"] })
            }
            "fs/getMetadata" if path == self.folder => metadata(false, 0),
            "fs/getMetadata" => metadata(true, content()?.len()),
            "fs/readFile" => json!({ "dataBase64": BASE64_STANDARD.encode(content()?) }),
            "fs/writeFile" | "fs/createDirectory" | "fs/remove" => {
                applies().map(|_| json!({})).ok_or((FAILED, "the patch is taken to fail"))?
            }
            _ if method.starts_with("fs/") => return Err((NO_SUCH_FILE, "no such file")),
            _ => return Err((NO_SUCH_METHOD, "a stand-in has no such method")),
        })
    }

    fn start(&mut self, id: &Value) -> Answer {
        let returned = Cue::read(self.cue).map(|cue| cue.returned).unwrap_or_default();
        let exit = returned.exit.ok_or((FAILED, UNFINISHED))?;
        let chunk = BASE64_STANDARD.encode(returned.output);
        self.notifications = vec![
            json!({ "method": "process/output", "params": { "processId": id, "seq": 1, "stream": "stdout", "chunk": chunk } }),
            json!({ "method": "process/exited", "params": { "processId": id, "seq": 2, "exitCode": exit, "sandboxDenied": false } }),
            json!({ "method": "process/closed", "params": { "processId": id, "seq": 3 } }),
        ];
        self.process = Some((chunk, exit));
        Ok(json!({ "processId": id }))
    }
}

/// Newer releases give a `file:` URL.
fn path_in(text: &str) -> PathBuf {
    url::Url::parse(text).ok().and_then(|url| url.to_file_path().ok()).unwrap_or(text.into())
}

/// For each file that a patch updates or deletes, the least content to which it applies.
fn before(patch: &str) -> HashMap<&str, String> {
    let (mut files, mut current) = (HashMap::<_, String>::new(), None);
    for line in patch.lines() {
        if let Some((verb, name)) = line.strip_prefix("*** ").and_then(|header| header.split_once(" File: ")) {
            current = (verb != "Add").then_some(name.trim().trim_start_matches("../").trim_start_matches("./"));
            files.extend(current.filter(|name| !files.contains_key(name)).map(|name| (name, String::new())));
        }
        let kept = line.strip_prefix("@@ ").or(line.strip_prefix([' ', '-'])).or(line.is_empty().then_some(""));
        if let Some((content, kept)) = current.and_then(|name| files.get_mut(name)).zip(kept) {
            content.extend([kept, "\n"]);
        }
    }
    files
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_file_is_made_of_what_a_patch_expects_in_it() {
        let patch = "*** Update File: ./a\n@@ fn f\n one\n\n-two\n+three\n*** Add File: b\n+new\n*** Delete File: c\n";
        assert_eq!(super::before(patch), [("a", "fn f\none\n\ntwo\n".into()), ("c", String::new())].into());
    }
}
