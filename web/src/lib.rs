//! The read-only page and JSON API. Pages are rendered here and hold no script.
//! It is internal to Savepoint: its interface may change in any release.
//!
//! - `gate`: who may look. This file keeps the readings fresh, and routes.
//! - `fleet`, `server`, `point`: the three views. `parts`, `chart`: what they are made of.

mod chart;
mod fleet;
mod gate;
mod parts;
mod point;
mod server;

use std::net::TcpListener;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use savepoint_engine::Control;
use savepoint_monitor::http::{self, Request, Response};
use serde_json::{Value, json};

pub use gate::Gate;
use savepoint_overview::fleet::{Fleet, Source};

const PATIENCE: Duration = Duration::from_secs(10);

/// What a source last gave, and when. There is no time until it has first answered.
type Reading = Mutex<(Fleet, Option<Timestamp>)>;

/// The moment of a request, and that of the oldest reading behind it.
#[derive(Clone, Copy)]
struct Times {
    now: Timestamp,
    read_at: Option<Timestamp>,
}

/// Each source is read in its own thread, so no request and no other source waits for it.
/// Returns when it is cancelled, once no repository is locked.
pub fn serve(
    listener: TcpListener,
    gate: Gate,
    sources: Vec<Box<dyn Source>>,
    every: Duration,
    control: &Control,
) {
    let unread = |name| Fleet::unread(name, "no answer yet; reload in a moment".into());
    let waiting = sources.iter().map(|source| (unread(source.name()), None));
    let readings: Arc<[Reading]> = waiting.map(Mutex::new).collect();
    let shared = Arc::clone(&readings);
    http::serve(listener, move |request| {
        gate.refusal(request)
            .unwrap_or_else(|| answer(request, &shared))
    });
    std::thread::scope(|scope| {
        for (source, reading) in sources.into_iter().zip(&*readings) {
            scope.spawn(move || keep_reading(source, reading, every, control));
        }
    });
}

fn keep_reading(
    mut source: Box<dyn Source>,
    reading: &Reading,
    every: Duration,
    control: &Control,
) {
    let mut last: Option<Instant> = None;
    while !control.is_cancelled() {
        if last.is_none_or(|last| last.elapsed() >= every) {
            let (began, name) = (Timestamp::now(), source.name());
            let show = |fleet| {
                *reading.lock().unwrap_or_else(PoisonError::into_inner) = (fleet, Some(began))
            };
            std::thread::scope(|scope| {
                let (sender, receiver) = mpsc::channel();
                let source = &mut source;
                scope.spawn(move || sender.send(source.read()).is_ok());
                // The last reading must not go on saying that all is well.
                let fleet = receiver.recv_timeout(PATIENCE).or_else(|_| {
                    show(Fleet::unread(name, "it does not answer".into()));
                    receiver.recv()
                });
                fleet.into_iter().for_each(show);
            });
            last = Some(Instant::now());
        }
        std::thread::sleep(Duration::from_millis(200));
    }
}

fn answer(request: &Request, readings: &[Reading]) -> Response {
    let copy = |each: &Reading| each.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let (parts, read_at): (Vec<_>, Vec<_>) = readings.iter().map(copy).unzip();
    let (now, read_at) = (Timestamp::now(), read_at.into_iter().flatten().min());
    let (fleet, times) = (Fleet::merge(parts, now), Times { now, read_at });
    let (id, wanted) = (parameter(request, "id"), parameter(request, "point"));
    let server = fleet.servers.iter().find(|server| server.id() == id);
    let point = server.and_then(|server| server.points.iter().find(|point| point.id == wanted));
    let html = |status, page: maud::Markup| {
        Response::new(status, "text/html; charset=utf-8", page.into_string())
    };
    let json = |status, mut document: Value| {
        document["readAt"] = json!(read_at);
        Response::new(status, "application/json", document.to_string())
    };
    match (request.path, server, point) {
        ("/style.css", ..) => Response::new(200, "text/css", include_str!("style.css").into()),
        ("/", ..) => html(200, fleet::page(&fleet, times)),
        ("/server", Some(server), _) => html(200, server::page(server, times)),
        ("/point", Some(server), Some(point)) => html(200, point::page(server, point, times)),
        ("/api/fleet", ..) => json(200, fleet.to_json(now)),
        ("/api/server", Some(server), _) => json(200, server.to_json(now)),
        ("/api/point", _, Some(point)) => json(200, json!(point)),
        (path, ..) if path.starts_with("/api/") => {
            let message = "there is no such route, server or point; see /api/fleet";
            json(
                404,
                json!({"error": {"code": "not-found", "message": message}}),
            )
        }
        _ => html(404, parts::not_found(times)),
    }
}

fn parameter(request: &Request, name: &str) -> String {
    let mut pairs = request
        .query
        .split('&')
        .filter_map(|pair| pair.split_once('='));
    let value = pairs.find(|(key, _)| *key == name).unwrap_or_default().1;
    let spaced = value.replace('+', " ");
    percent_decode_str(&spaced).decode_utf8_lossy().into_owned()
}
