//! Who may see the page, and who may act through it.

use std::net::{IpAddr, SocketAddr};

use axum::http::Method;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use savepoint_engine::error::{Error, Result};
use savepoint_monitor::http::{Request, Response};
use savepoint_repository::Id;

use crate::origin;

const SHORTEST_TOKEN: usize = 16;

/// What the page may do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// It changes nothing.
    ReadOnly,
    /// It may back up, restore and mark.
    Actions,
}

/// Lets a request pass if it names this server and, where there is a token, offers that.
pub struct Gate {
    /// Digests are compared, so that the time it takes tells nothing of the token.
    token: Option<Id>,
    hosts: Vec<String>,
    mode: Mode,
}

impl Gate {
    /// Refuses to go without a token where other machines could reach the page, or where it
    /// may act. `hosts` are the names that it is reached by, beside `localhost` and IP addresses.
    pub fn new(
        address: SocketAddr,
        token: Option<&str>,
        hosts: Vec<String>,
        mode: Mode,
    ) -> Result<Self> {
        let token = token.map(|text| text.trim_start_matches('\u{feff}').trim());
        let what = match token {
            Some(token) if token.len() < SHORTEST_TOKEN => {
                format!("the token has fewer than {SHORTEST_TOKEN} characters")
            }
            None if !address.ip().is_loopback() => format!("listening on {address} needs a token"),
            None if !hosts.is_empty() => "--host needs a token".to_owned(),
            None if mode == Mode::Actions => {
                "--allow-actions needs a token, on loopback too".to_owned()
            }
            _ => {
                let token = token.map(|token| Id::of(token.as_bytes()));
                return Ok(Self { token, hosts, mode });
            }
        };
        let remedy =
            "put the output of `openssl rand -hex 16` in --token-file or SAVEPOINT_UI_TOKEN";
        Err(Error::usage(format!("{what}; {remedy}")))
    }

    pub(crate) fn mode(&self) -> Mode {
        self.mode
    }

    pub(crate) fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// Each view holds it, and its script sends it with every action. No other site can read it,
    /// and no browser adds it by itself.
    pub(crate) fn key(&self) -> Option<String> {
        let token = self.token.filter(|_| self.mode == Mode::Actions)?;
        Some(Id::of(format!("the page's key\0{token}").as_bytes()).to_string())
    }

    pub(crate) fn refusal(&self, request: &Request, method: &Method) -> Option<Response> {
        if !request.header("host").is_some_and(|host| self.knows(host)) {
            let why = "this is not a name of this server; `savepoint ui --host NAME` adds one";
            return Some(Response::text(403, why));
        }
        let only_reads = matches!(*method, Method::GET | Method::HEAD);
        if origin::is_cross_site(request) && !(only_reads && origin::is_link_to_a_view(request)) {
            let why = "another site has sent this request; open the page's own address";
            return Some(Response::text(403, why));
        }
        let (token, offered) = (self.token?, request.header("authorization"));
        if offered.and_then(digest) != Some(token) {
            let why = "give the token as the password, with any user name, or as a bearer token";
            return Some(Response::text(401, why));
        }
        let key = self.key().filter(|_| !only_reads)?;
        let sent = request.header("savepoint-key").unwrap_or_default();
        let is_bearer = offered.is_some_and(|all| all.to_ascii_lowercase().starts_with("bearer "));
        let why = "an action needs the page's own script, or the token as a bearer token";
        let has_key = Id::of(sent.as_bytes()) == Id::of(key.as_bytes());
        (!is_bearer && !has_key).then(|| Response::text(403, why))
    }

    /// This stops DNS rebinding, in which a web site points its own name at this server. An IP
    /// address cannot be used that way.
    fn knows(&self, host: &str) -> bool {
        let name = match host.rsplit_once(':') {
            Some((name, port)) if port.parse::<u16>().is_ok() => name,
            _ => host,
        };
        let mut known = self.hosts.iter().map(String::as_str).chain(["localhost"]);
        known.any(|known| known.eq_ignore_ascii_case(name))
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    }
}

fn digest(authorization: &str) -> Option<Id> {
    let (scheme, value) = authorization.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(Id::of(value.trim().as_bytes())),
        "basic" => {
            let pair = BASE64_STANDARD.decode(value.trim()).ok()?;
            pair.splitn(2, |byte| *byte == b':').nth(1).map(Id::of)
        }
        _ => None,
    }
}
