//! A stand-in for a panel with one server, written from the source of Pterodactyl (October 2024),
//! its Wings (March 2024) and Pelican (August 2026).

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use savepoint_tests::HttpRequest;
use serde_json::{Value, json};

use crate::mock_wings::MockWings;

pub const UUID: &str = "1a7ce997-259b-452e-8b4e-cecc464142ca";
pub const TOKEN: &str = "ptlc_0123456789";
/// As in both panels. It applies to the first answer only, so that the tests are shorter.
const FIRST_CACHE: Duration = Duration::from_secs(20);
const LATER_CACHE: Duration = Duration::from_secs(2);
/// Wings answers a power action at once, and carries it out afterwards.
const TRANSITION: Duration = Duration::from_secs(1);

pub struct MockPanel {
    pub url: String,
    server: Arc<Mutex<Server>>,
}

pub struct Server {
    pub state: &'static str,
    pub is_suspended: bool,
    /// Each power action, with what `level` held at that moment, and each console command.
    pub actions: Vec<String>,
    pub requests: usize,
    level: PathBuf,
    wings: MockWings,
    next: Option<(Instant, &'static str)>,
    cached: Option<(Instant, &'static str)>,
}

impl MockPanel {
    pub fn start(state: &'static str, level: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Arc::new(Mutex::new(Server {
            state,
            is_suspended: false,
            actions: Vec::new(),
            requests: 0,
            level,
            wings: MockWings::start(url.clone()),
            next: None,
            cached: None,
        }));
        let shared = Arc::clone(&server);
        std::thread::spawn(move || {
            for peer in listener.incoming().flatten() {
                // A client may be killed in mid-request.
                let _ = serve(&peer, &shared);
            }
        });
        Self { url, server }
    }

    /// Somebody has looked at the server in the panel, which goes on saying `state`.
    pub fn cache(&self, state: &'static str) {
        self.server().cached = Some((Instant::now() + FIRST_CACHE, state));
    }

    pub fn server(&self) -> MutexGuard<'_, Server> {
        self.server.lock().unwrap()
    }
}

fn serve(mut peer: &TcpStream, server: &Mutex<Server>) -> std::io::Result<()> {
    let request = HttpRequest::read(peer)?;
    let body = serde_json::from_slice(&request.body).ok();
    let body = body.filter(|_| request.header("content-type") == Some("application/json"));
    let bearer = format!("Bearer {TOKEN}");
    let (status, answer) = match request.header("authorization") == Some(bearer.as_str()) {
        true => {
            let line = request.head[0].trim_end_matches(" HTTP/1.1");
            server
                .lock()
                .unwrap()
                .answer(line, body.unwrap_or_default())
        }
        false => error(401, "Unauthenticated."),
    };
    let length = answer.len();
    write!(
        peer,
        "HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{answer}"
    )
}

impl Server {
    fn answer(&mut self, request: &str, body: Value) -> (u16, String) {
        let now = Instant::now();
        self.requests += 1;
        if let Some((_, state)) = self.next.take_if(|(time, _)| *time <= now) {
            self.state = state;
        }
        let request = request.replace(UUID, &UUID[..8]);
        match request.split_once(" /api/client/servers/1a7ce997/") {
            Some(_) if self.is_suspended => error(409, "This server is currently suspended."),
            Some(("GET", "resources")) => {
                self.cached.take_if(|(until, _)| *until <= now);
                let (_, state) = self.cached.get_or_insert((now + LATER_CACHE, self.state));
                let attributes = json!({"current_state": state, "resources": {"uptime": 0}});
                let stats = json!({"object": "stats", "attributes": attributes});
                (200, stats.to_string())
            }
            Some(("GET", "websocket")) => (200, self.wings.invitation()),
            Some(("POST", "command")) => {
                let command = body["command"].as_str().unwrap_or("");
                self.actions.push(command.into());
                self.wings.print(command);
                self.wings.print(&format!("did {command}"));
                (204, String::new())
            }
            Some(("POST", "power")) => self.power(body["signal"].as_str().unwrap_or("")),
            _ => error(404, "The requested resource could not be found."),
        }
    }

    fn power(&mut self, signal: &str) -> (u16, String) {
        let (during, after) = match (signal, self.state) {
            ("start", "offline") => ("starting", "running"),
            ("stop", "running" | "starting") => ("stopping", "offline"),
            ("start" | "stop", _) => return (204, String::new()),
            _ => return error(422, "The selected signal is invalid."),
        };
        (self.state, self.next) = (during, Some((Instant::now() + TRANSITION, after)));
        let level = std::fs::read_to_string(&self.level).unwrap_or_default();
        self.actions.push(format!("{signal} on {level}"));
        (204, String::new())
    }
}

fn error(status: u16, detail: &str) -> (u16, String) {
    let error = json!({"status": status.to_string(), "detail": detail});
    (status, json!({"errors": [error]}).to_string())
}
