//! What an administrator sees: the page, `status`, `doctor`, metrics and alerts.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic fails the test")]

mod actions;
mod browser;
mod chromium;
mod commands;
mod doctor;
mod many;
mod metrics;
mod page;
mod status;

use savepoint_tests::{Cmd, Running, Sandbox, TWO_VOLUMES, tool, wait_for};
use serde_json::Value;

const TOKEN: &str = "0123456789abcdef";
const HOSTILE: &str = r#"<img src=x onerror="alert(1)">"#;

/// A server with one point, which leaves out a volume and has markup wherever users write.
fn backed_up() -> (Sandbox, Value) {
    let sandbox = Sandbox::new("builtin");
    sandbox.target(&format!(
        "{TWO_VOLUMES}  - {{name: install, role: reconstructible, reason: '{HOSTILE}'}}\nversions: {{game: '{HOSTILE}'}}\n"
    ));
    let point = sandbox.savepoint("backup --note").arg(HOSTILE).json();
    (sandbox, point)
}

/// A command that listens on a port of its own choice.
struct Served {
    process: Running,
    url: String,
}

impl Served {
    fn start(command: Cmd) -> Self {
        Self::listening(command, "--listen")
    }

    fn listening(command: Cmd, flag: &str) -> Self {
        let mut process = command.args([flag, "127.0.0.1:0"]).spawn();
        let url = |log: String| {
            let (_, rest) = log.split_once("listening on ")?;
            Some(rest.split_once("/\n")?.0.to_owned())
        };
        wait_for("the address", || {
            url(process.stderr()).is_some() || process.has_ended()
        });
        let url = url(process.stderr()).unwrap_or_else(|| panic!("{}", process.stderr()));
        Self { process, url }
    }

    /// Returns once every source has been read.
    fn ui(command: Cmd) -> Self {
        let served = Self::start(command);
        served.until("/api/fleet", |body| !body.contains("no answer yet"));
        served
    }

    /// With actions, once it has read its server. `flag` names the page's address.
    fn with_actions(command: Cmd, flag: &str) -> Self {
        let command = command.arg("--allow-actions");
        let mut served = Self::listening(command.env("SAVEPOINT_UI_TOKEN", TOKEN), flag);
        // As a browser would, curl then sends the token as a password.
        served.url = served.url.replace("//", &format!("//me:{TOKEN}@"));
        served.until("/api/fleet", |body| body.contains("lastPoint"));
        served
    }

    /// The status, the headers and the body.
    fn ask(&self, path: &str, flags: &[&str]) -> (u16, String, String) {
        let curl = Cmd::new(tool("curl")).args(["-sS", "-i"]).args(flags);
        let all = curl.arg(format!("{}{path}", self.url)).ok().stdout;
        let (head, body) = all.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), head.into(), body.into())
    }

    fn get(&self, path: &str) -> String {
        let (status, _, body) = self.ask(path, &[]);
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path)).unwrap()
    }

    fn until(&self, path: &str, is_wanted: impl Fn(&str) -> bool) -> String {
        let mut body = String::new();
        wait_for(path, || {
            std::thread::sleep(std::time::Duration::from_millis(100));
            body = self.ask(path, &[]).2;
            is_wanted(&body)
        });
        body
    }
}

/// The address of the first link that starts so.
fn link(page: &str, start: &str) -> String {
    let from = &page[page.find(&format!("href=\"{start}")).unwrap() + 6..];
    from.split('"').next().unwrap().replace("&amp;", "&")
}
