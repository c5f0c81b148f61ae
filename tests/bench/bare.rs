//! The baseline: the least that a client must do to get a three-hook turn out of Codex.
//! It shares no code with hooktrace. Its home is warm and its hooks are trusted before the clock starts.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::fs::symlink,
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

pub const HOOK: &str = "exec cat >/dev/null";
pub const EVENTS: [&str; 3] = ["SessionStart", "UserPromptSubmit", "Stop"];

fn answer(mut connection: &TcpStream) -> std::io::Result<()> {
    let mut reader = BufReader::new(connection);
    let headers: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = headers.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.read_exact(&mut vec![0; length.unwrap_or_default()])?;
    let message =
        json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "Done." }] });
    let events = [
        json!({ "type": "response.output_item.done", "item": message }),
        json!({ "type": "response.completed", "response": { "id": "r" } }),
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
        command.env("SSL_CERT_FILE", "/dev/null").env("SSL_CERT_DIR", home.join("work"));
        let mut codex = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut client = Self { output: BufReader::new(codex.stdout.take().unwrap()), codex, completed_hooks: 0 };
        client.call("initialize", json!({ "clientInfo": { "name": "bare", "version": "0" } }));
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

    fn turn_and_exit(mut self, ephemeral: bool) {
        let thread = self.call("thread/start", json!({ "ephemeral": ephemeral }))["thread"]["id"].take();
        self.call("turn/start", json!({ "threadId": thread, "input": [{ "type": "text", "text": "Hi." }] }));
        self.until(|message| message["method"] == "turn/completed");
        assert!(self.codex.wait().unwrap().success() && self.completed_hooks == EVENTS.len());
    }
}

/// From the start of Codex to its exit. An ephemeral thread writes no transcript.
pub fn turn(binary: &Path, ephemeral: bool) -> Duration {
    let (folder, model) = (tempfile::tempdir_in("/dev/shm").unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (home, address) = (folder.path(), model.local_addr().unwrap());
    std::thread::spawn(move || model.incoming().take(2).for_each(|connection| answer(&connection.unwrap()).unwrap()));
    ["work", "codex"].iter().for_each(|name| fs::create_dir(home.join(name)).unwrap());
    symlink("/bin/false", home.join("lsb_release")).unwrap();
    let hooks = EVENTS
        .map(|event| format!("hooks.{event} = [{{ hooks = [{{ type = 'command', command = '{HOOK}' }}] }}]\n"))
        .concat();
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
    warm_up.turn_and_exit(false);

    let began = Instant::now();
    Client::start(binary, home).turn_and_exit(ephemeral);
    began.elapsed()
}
