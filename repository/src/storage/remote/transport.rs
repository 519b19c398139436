//! Sends one request. Any answer but a success is a [`Failure`], and so is a stall in either body.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io::ErrorKind};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http::{Method, header::CONTENT_LENGTH};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
    HttpResponseBody, HttpService,
};
use reqwest::{Body, Url};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::page::{self, Page};
use super::protocol::{Attempt, collect};
use super::{failure::Failure, rclone::Rclone, tls};
use crate::Result;
use crate::parallel::locked;
use crate::storage::limit::{Limit, PIECE};
use crate::storage::settings::Settings;

const MAX_ERROR_BODY: u64 = 64 << 10;

#[derive(Clone)]
pub struct Transport(Arc<Shared>);

struct Shared {
    wire: Wire,
    stall: Duration,
    upload: Limit,
    download: Limit,
}

enum Wire {
    Network(reqwest::Client),
    Rclone(Rclone),
}

impl Transport {
    pub fn network(settings: &Settings, storage: &Url) -> Result<Self> {
        Ok(Self::new(
            settings,
            Wire::Network(tls::client(settings, storage)?),
        ))
    }

    pub fn rclone(settings: &Settings, remote: &str) -> Result<Self> {
        Ok(Self::new(
            settings,
            Wire::Rclone(Rclone::new(settings, remote)?),
        ))
    }

    fn new(settings: &Settings, wire: Wire) -> Self {
        Self(Arc::new(Shared {
            wire,
            stall: settings.stall(),
            upload: settings.upload_limit(),
            download: settings.download_limit(),
        }))
    }

    pub async fn send(
        &self,
        request: http::Request<Bytes>,
    ) -> Attempt<http::Response<impl Stream<Item = Attempt<Bytes>> + Send + Sync + use<>>> {
        let (mut head, bytes) = request.into_parts();
        let (method, path) = (head.method.clone(), head.uri.path().to_owned());
        let host = head.uri.host().unwrap_or_default().to_owned();
        if matches!(method, Method::PUT | Method::POST) {
            head.headers.insert(CONTENT_LENGTH, bytes.len().into());
        }
        let moved = Arc::new(Mutex::new(Instant::now()));
        let request = http::Request::from_parts(head, self.upload(bytes, moved.clone()));
        let mut exchange = pin!(self.exchange(&host, request));
        let deadline = || *locked(&moved) + self.0.stall;
        let (answer, body) = loop {
            match timeout_at(deadline(), &mut exchange).await {
                Ok(response) => break response?.into_parts(),
                Err(_) if deadline() <= Instant::now() => return Err(self.stalled(&host)),
                Err(_) => {}
            }
        };
        let body = self.download(host.clone(), body);
        if answer.status.is_success() {
            return Ok(http::Response::from_parts(answer, body));
        }
        let body = collect(body.boxed(), MAX_ERROR_BODY).await;
        let text = String::from_utf8_lossy(body.as_deref().unwrap_or_default());
        let mut failure = Failure::refused(&host, &method, &path, &answer, &text);
        // What was cut off might have said that another try is worthwhile.
        failure.is_transient |=
            failure.kind == ErrorKind::Other && body.is_err_and(|cut| cut.is_transient);
        Err(failure)
    }

    async fn exchange(
        &self,
        host: &str,
        request: http::Request<Body>,
    ) -> Attempt<http::Response<Body>> {
        match &self.0.wire {
            Wire::Rclone(rclone) => rclone.exchange(request).await,
            Wire::Network(client) => {
                let request = request.try_into().map_err(|_| malformed())?;
                let response = client.execute(request).await;
                response
                    .map(Into::into)
                    .map_err(|error| Failure::network(host, &error.without_url()))
            }
        }
    }

    /// Notes in `moved` when the connection last took a piece, or will be given the next.
    fn upload(&self, bytes: Bytes, moved: Arc<Mutex<Instant>>) -> Body {
        if bytes.is_empty() {
            return Body::default();
        }
        let shared = self.0.clone();
        Body::wrap_stream(
            stream::iter((0..bytes.len()).step_by(PIECE)).then(move |start| {
                let piece = bytes.slice(start..bytes.len().min(start + PIECE));
                let delay = shared.upload.delay(piece.len());
                *locked(&moved) = Instant::now() + delay;
                async move {
                    pause(delay).await;
                    Ok::<_, Infallible>(piece)
                }
            }),
        )
    }

    fn download(
        &self,
        host: String,
        body: Body,
    ) -> impl Stream<Item = Attempt<Bytes>> + Send + Sync + use<> {
        stream::try_unfold(
            (self.clone(), host, body),
            |(this, host, mut body)| async move {
                let frame = timeout(this.0.stall, body.frame()).await;
                let Some(frame) = frame.map_err(|_| this.stalled(&host))? else {
                    return Ok(None);
                };
                let frame = frame.map_err(|error| Failure::network(&host, &error.without_url()))?;
                let piece = frame.into_data().unwrap_or_default();
                pause(this.0.download.delay(piece.len())).await;
                Ok(Some((piece, (this, host, body))))
            },
        )
    }

    fn stalled(&self, host: &str) -> Failure {
        Failure::transient(format!(
            "a request to {host} stalled for {:?}",
            self.0.stall
        ))
    }
}

/// Even a sleep of nothing waits for the timer's next tick.
pub async fn pause(delay: Duration) {
    if !delay.is_zero() {
        sleep(delay).await;
    }
}

pub fn malformed() -> Failure {
    Failure::lasting(
        ErrorKind::InvalidInput,
        "the location or the credentials do not fit into an HTTP request",
    )
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Transport")
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let wrap = |failure: Failure| HttpError::new(HttpErrorKind::Unknown, failure);
        let (head, body) = request.into_parts();
        let page = Page::asked_for(&head.uri);
        let request = http::Request::from_parts(head, body.collect().await?.to_bytes());
        let response = self.send(request).await.map_err(wrap)?;
        if let Some(page) = page {
            let (head, body) = response.into_parts();
            let xml = collect(body.boxed(), page::MAX_LEN).await.map_err(wrap)?;
            page.check(&String::from_utf8_lossy(&xml)).map_err(wrap)?;
            return Ok(HttpResponse::from_parts(head, xml.into()));
        }
        Ok(response.map(|body| {
            HttpResponseBody::new(StreamBody::new(body.map_ok(Frame::data).map_err(wrap)))
        }))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &object_store::ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}
