//! Which address shows what. Every route is behind the gate.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::Uri;
use axum::http::request::Parts;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::IntoResponse;
use axum::routing::get;
use maud::Markup;
use savepoint_monitor::http::{self, Response};
use savepoint_overview::fleet::{Fleet, Point, Server};
use serde_json::{Value, json};

use crate::gate::Gate;
use crate::readings::{Readings, Times};
use crate::{fleet, parts, point, server};

pub fn router(gate: Gate, readings: Readings) -> Router {
    Router::new()
        .route("/", get(fleet_page))
        .route("/server", get(server_page))
        .route("/point", get(point_page))
        .route("/style.css", get(style))
        .route("/api/fleet", get(fleet_json))
        .route("/api/server", get(server_json))
        .route("/api/point", get(point_json))
        .method_not_allowed_fallback(read_only)
        .fallback(get(unknown).fallback(read_only))
        .layer(from_fn_with_state(Arc::new(gate), guard))
        .with_state(readings)
}

async fn guard(
    State(gate): State<Arc<Gate>>,
    request: Request,
    next: Next,
) -> axum::response::Response {
    let refusal = gate.refusal(&http::Request::new(request.uri(), request.headers()));
    match refusal {
        Some(refusal) => refusal.into_response(),
        None => next.run(request).await,
    }
}

async fn fleet_page(view: View) -> Response {
    view.html(Some(fleet::page(&view.fleet, view.times)))
}

async fn server_page(view: View) -> Response {
    view.html(view.server().map(|found| server::page(found, view.times)))
}

async fn point_page(view: View) -> Response {
    let both = view.server().zip(view.point());
    view.html(both.map(|(server, found)| point::page(server, found, view.times)))
}

async fn style() -> Response {
    Response::new(200, "text/css", include_str!("style.css").into())
}

async fn fleet_json(view: View) -> Response {
    view.json(Some(view.fleet.to_json(view.times.now)))
}

async fn server_json(view: View) -> Response {
    view.json(view.server().map(|found| found.to_json(view.times.now)))
}

async fn point_json(view: View) -> Response {
    view.json(view.point().map(|found| json!(found)))
}

async fn read_only() -> Response {
    Response::text(405, "this server is read-only")
}

async fn unknown(view: View) -> Response {
    match view.address.path().starts_with("/api/") {
        true => view.json(None),
        false => view.html(None),
    }
}

/// The fleet at the moment of a request, and what of it the request names.
struct View {
    fleet: Fleet,
    times: Times,
    address: Uri,
}

impl FromRequestParts<Readings> for View {
    type Rejection = Infallible;

    async fn from_request_parts(
        request: &mut Parts,
        readings: &Readings,
    ) -> Result<Self, Infallible> {
        let ((fleet, times), address) = (readings.now(), request.uri.clone());
        Ok(Self {
            fleet,
            times,
            address,
        })
    }
}

impl View {
    fn server(&self) -> Option<&Server> {
        let id = self.parameter("id")?;
        let found = self.fleet.servers.iter().find(|server| server.id() == id);
        found.map(Arc::as_ref)
    }

    fn point(&self) -> Option<&Point> {
        let id = self.parameter("point")?;
        self.server()?.points.iter().find(|point| point.id == id)
    }

    fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = form_urlencoded::parse(self.address.query()?.as_bytes());
        Some(pairs.find(|(key, _)| key == name)?.1.into_owned())
    }

    /// Without a page, it is the one for "not found".
    fn html(&self, page: Option<Markup>) -> Response {
        let status = if page.is_some() { 200 } else { 404 };
        let page = page.unwrap_or_else(|| parts::not_found(self.times));
        Response::new(status, "text/html; charset=utf-8", page.into_string())
    }

    /// Without a document, it is the error "not found".
    fn json(&self, document: Option<Value>) -> Response {
        let status = if document.is_some() { 200 } else { 404 };
        let message = "there is no such route, server or point; see /api/fleet";
        let mut document =
            document.unwrap_or_else(|| json!({"error": {"code": "not-found", "message": message}}));
        document["readAt"] = json!(self.times.read_at);
        Response::new(status, "application/json", document.to_string())
    }
}
