//! The baseline: the least that a client must do to get a three-hook turn out of Codex.
//! It shares no code with hooktrace. Its home is warm and its hooks are trusted before the clock starts.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

pub const HOOK: &str = "exec cat >/dev/null";
pub const EVENTS: [&str; 3] = ["SessionStart", "UserPromptSubmit", "Stop"];
pub const CALL_EVENTS: [&str; 2] = ["PreToolUse", "PostToolUse"];
/// The argument with which this program is the exec server.
pub const EXEC_SERVER: &str = "exec-server";

fn answer(mut connection: &TcpStream, item: &Value) -> std::io::Result<()> {
    let mut reader = BufReader::new(connection);
    let headers: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = headers.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.read_exact(&mut vec![0; length.unwrap_or_default()])?;
    // Without one, Codex would count for itself, and compact a long thread.
    let usage = json!({ "input_tokens": 0, "output_tokens": 0, "total_tokens": 0 });
    let events = [
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": "r", "usage": usage } }),
    ];
    let body = events.map(|event| format!("data: {event}\n\n")).concat();
    connection.write_all(
        format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes(),
    )
}

struct Client {
    codex: Child,
    output: BufReader<ChildStdout>,
    completed_hooks: usize,
}

impl Client {
    fn start(binary: &Path, home: &Path) -> Self {
        let mut command = Command::new(binary);
        command
            .arg("app-server")
            .current_dir(home.join("work"))
            .env_clear()
            .env("HOME", home)
            .env("CODEX_HOME", home.join("codex"));
        command
            .env("PATH", format!("{}:/usr/bin:/bin", home.display()))
            .env("TMPDIR", home)
            .env("https_proxy", "http://127.0.0.1:1");
        command
            .env("SHELL", home.join("shell"))
            .env("SSL_CERT_FILE", "/dev/null")
            .env("SSL_CERT_DIR", home.join("work"));
        let mut codex = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut client = Self { output: BufReader::new(codex.stdout.take().unwrap()), codex, completed_hooks: 0 };
        client.call(
            "initialize",
            json!({ "clientInfo": { "name": "bare", "version": "0" }, "capabilities": { "experimentalApi": true } }),
        );
        client
    }

    fn until(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        let messages = self.output.by_ref().lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let mut counted = messages
            .inspect(|message| self.completed_hooks += usize::from(message["params"]["run"]["status"] == "completed"));
        counted.find(wanted).expect("Codex ended early")
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let line = format!("{}\n", json!({ "id": method, "method": method, "params": params }));
        self.codex.stdin.as_ref().unwrap().write_all(line.as_bytes()).unwrap();
        self.until(|message| message["id"] == method)["result"].take()
    }

    fn turn_and_exit(mut self, thread: Value, hooks: usize) {
        let thread = self.call("thread/start", thread)["thread"]["id"].take();
        self.call("turn/start", json!({ "threadId": thread, "input": [{ "type": "text", "text": "Hi." }] }));
        self.until(|message| message["method"] == "turn/completed");
        assert!(self.codex.wait().unwrap().success() && self.completed_hooks == hooks);
    }
}

/// From the start of Codex to its exit. An ephemeral thread writes no transcript.
pub fn turn(binary: &Path, ephemeral: bool) -> Duration {
    let folder = warm_home(binary, &EVENTS, 0);
    let began = Instant::now();
    Client::start(binary, folder.path()).turn_and_exit(json!({ "ephemeral": ephemeral }), EVENTS.len());
    began.elapsed()
}

/// One turn of so many commands, each answered by [`serve_commands`].
pub fn replay(binary: &Path, calls: usize) -> Duration {
    let folder = warm_home(binary, &CALL_EVENTS, calls);
    let (home, program) = (folder.path(), std::env::current_exe().unwrap());
    let environment = format!("[[environments]]\nid = 'bare'\nprogram = {program:?}\nargs = ['{EXEC_SERVER}']");
    fs::write(home.join("codex/environments.toml"), environment).unwrap();
    // With an exec server, Codex would start each hook in a login shell.
    fs::write(home.join("shell"), "#!/bin/sh\nexec /bin/bash -c \"$2\"\n").unwrap();
    fs::set_permissions(home.join("shell"), fs::Permissions::from_mode(0o755)).unwrap();
    let thread = json!({ "environments": [{ "environmentId": "bare", "cwd": home.join("work") }] });
    let began = Instant::now();
    Client::start(binary, home).turn_and_exit(thread, calls * CALL_EVENTS.len());
    began.elapsed()
}

pub fn serve_commands() {
    let chunk = BASE64_STANDARD.encode(output());
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let (Some(id), process) = (request.get("id"), &request["params"]["processId"]) else { continue };
        let result = match request["method"].as_str().unwrap() {
            "initialize" => json!({ "sessionId": "bare" }),
            "environment/info" => json!({ "shell": { "name": "bash", "path": "/bin/bash" } }),
            "process/start" => json!({ "processId": process }),
            _ => {
                println!("{}", json!({ "id": id, "error": { "code": -32004, "message": "no such file" } }));
                continue;
            }
        };
        println!("{}", json!({ "id": id, "result": result }));
        for (method, seq) in [("output", 1), ("exited", 2), ("closed", 3)].iter().filter(|_| !process.is_null()) {
            let params = json!({ "processId": process, "seq": seq, "stream": "stdout", "chunk": chunk, "exitCode": 0, "sandboxDenied": false });
            println!("{}", json!({ "method": format!("process/{method}"), "params": params }));
        }
    }
}

/// As long as the mean output of real sessions.
pub fn output() -> String {
    "a line of some source file\n".repeat(107)
}

pub fn command(number: usize) -> Value {
    let arguments = json!({ "cmd": format!("cat file{number}") }).to_string();
    json!({ "type": "function_call", "call_id": format!("call{number}"), "name": "exec_command", "arguments": arguments })
}

/// Its model answers a turn that has warmed it up, and then one with so many calls.
fn warm_home(binary: &Path, events: &[&str], calls: usize) -> tempfile::TempDir {
    let (folder, model) = (tempfile::tempdir_in("/dev/shm").unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (home, address) = (folder.path(), model.local_addr().unwrap());
    let done =
        json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "Done." }] });
    let items = [done.clone()].into_iter().chain((0..calls).map(command)).chain([done]);
    std::thread::spawn(move || items.zip(model.incoming()).for_each(|(item, to)| answer(&to.unwrap(), &item).unwrap()));
    ["work", "codex"].iter().for_each(|name| fs::create_dir(home.join(name)).unwrap());
    symlink("/bin/false", home.join("lsb_release")).unwrap();
    let hook = |event| format!("hooks.{event} = [{{ hooks = [{{ type = 'command', command = '{HOOK}' }}] }}]\n");
    let hooks: String = events.iter().map(hook).collect();
    let config = format!(
        "model = 'bare'\nmodel_provider = 'bare'\nmodel_providers.bare = {{ name = 'bare', base_url = 'http://{address}/v1' }}\n\
         sandbox_mode = 'danger-full-access'\nfeatures = {{ plugins = false, shell_snapshot = false }}\nskills.bundled.enabled = false\n{hooks}"
    );
    fs::write(home.join("codex/config.toml"), config).unwrap();

    let mut warm_up = Client::start(binary, home);
    let listed = warm_up.call("hooks/list", json!({ "cwds": [home.join("work")] }))["data"][0]["hooks"].take();
    let trust = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|hook| (hook["key"].as_str().unwrap(), json!({ "trusted_hash": hook["currentHash"] })));
    let edit = json!({ "keyPath": "hooks.state", "mergeStrategy": "upsert", "value": trust.collect::<Value>() });
    warm_up.call("config/batchWrite", json!({ "edits": [edit], "reloadUserConfig": true }));
    warm_up.turn_and_exit(json!({}), events.iter().filter(|event| EVENTS.contains(event)).count());
    folder
}
