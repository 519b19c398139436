//! Posts outcomes to the address that a target names. `savepoint_monitor` decides which, and how they read.

use std::time::{Duration, Instant};

use reqwest::header::RETRY_AFTER;
use reqwest::{StatusCode, Url};
use savepoint_engine::Control;
use savepoint_engine::error::{Code, Context, Error, Result};
use savepoint_manifest::{Http, MessageFormat, Monitor};
use savepoint_monitor::{Message, Notice};

use crate::site::Remote;

const TIMEOUT: Duration = Duration::from_secs(10);
const ATTEMPTS: usize = 2;
/// How long a receiver that says "too many requests" is waited for, in all.
const PATIENCE: Duration = Duration::from_secs(60);

/// The address that a target's `monitor` names.
#[derive(Clone)]
pub struct Webhook {
    url: Url,
    token: Option<String>,
    monitor: Monitor,
}

enum Answer {
    Taken,
    TryAfter(Duration),
}

impl Webhook {
    /// A variable that is missing fails now, and not at the first failed backup.
    pub fn of(monitor: Option<&Monitor>) -> Result<Option<Self>> {
        let Some(monitor) = monitor else {
            return Ok(None);
        };
        let from_variable = variable("webhookEnv", &monitor.webhook_env)?;
        let Some(url) = from_variable.or(monitor.webhook.clone()) else {
            return Ok(None);
        };
        let url = Url::parse(url.trim()).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            let problem = "the webhook is not an http or https URL; correct monitor.webhook, or the variable that webhookEnv names";
            Error::usage(problem)
        })?;
        Ok(Some(Self {
            url,
            token: variable("tokenEnv", &monitor.token_env)?,
            monitor: monitor.clone(),
        }))
    }

    /// Sends the notice, if `monitor.on` asks for it. `follows_trouble` is whether the same work
    /// last ended badly. A webhook that is down must not stop the backups, so this only warns, and
    /// returns `false`.
    pub fn post(&self, notice: &Notice, follows_trouble: bool, control: &Control) -> bool {
        let Some(tone) = notice.tone(self.monitor.occasion(), follows_trouble) else {
            return true;
        };
        let format = self.monitor.format.unwrap_or(MessageFormat::Json);
        let Message { mut headers, body } = Message::new(notice, tone, format);
        let bearer = self.token.as_ref().map(|token| format!("Bearer {token}"));
        headers.extend(bearer.map(|value| ("authorization", value)));
        let headers = headers
            .into_iter()
            .map(|(name, value)| (name.into(), value));
        let http = Http {
            url: self.url_for(notice.is_well()).into(),
            headers: headers.collect(),
            body: Some(body),
            ..Http::default()
        };
        deliver(&http, control)
            .inspect_err(|error| tracing::warn!("the webhook was not reached: {error}"))
            .is_ok()
    }

    /// The suffix extends the path. What it has after a `?` or `&` joins the query.
    fn url_for(&self, is_well: bool) -> Url {
        let mut url = self.url.clone();
        if is_well {
            return url;
        }
        let suffix = self.monitor.failure_suffix.as_deref().unwrap_or_default();
        let (path, query) = suffix.split_once(['?', '&']).unwrap_or((suffix, ""));
        let stem = match path.starts_with('/') {
            true => self.url.path().trim_end_matches('/'),
            false => self.url.path(),
        };
        url.set_path(&format!("{stem}{path}"));
        let queries = [self.url.query().unwrap_or(""), query];
        let queries = Vec::from_iter(queries.into_iter().filter(|part| !part.is_empty()));
        url.set_query(
            Some(queries.join("&"))
                .filter(|all| !all.is_empty())
                .as_deref(),
        );
        url
    }
}

/// The value of the variable that `monitor`'s `key` names, if it names one.
fn variable(key: &str, name: &Option<String>) -> Result<Option<String>> {
    let Some(name) = name else {
        return Ok(None);
    };
    let value = std::env::var(name).unwrap_or_default();
    match value.trim() {
        "" => Err(Error::new(
            Code::Usage,
            format!("monitor.{key} names {name}, which is not set"),
        )),
        value => Ok(Some(value.to_owned())),
    }
}

fn deliver(http: &Http, control: &Control) -> Result<()> {
    let (deadline, mut failures) = (Instant::now() + PATIENCE, 0);
    loop {
        match send(http) {
            Ok(Answer::Taken) => return Ok(()),
            Ok(Answer::TryAfter(wait)) => {
                let until = Instant::now() + wait;
                if until > deadline {
                    return Err(Error::failed(
                        "it takes no more requests for now (status 429)",
                    ));
                }
                while Instant::now() < until {
                    control.check()?;
                    std::thread::sleep(Duration::from_millis(50));
                }
            }
            Err(error) if failures + 1 == ATTEMPTS => return Err(error),
            Err(_) => failures += 1,
        }
    }
}

/// No error holds the URL or the answer's body, which often repeats the token.
fn send(http: &Http) -> Result<Answer> {
    let sent = crate::http::request(http, &Remote)?.timeout(TIMEOUT).send();
    let response = sent
        .map_err(reqwest::Error::without_url)
        .context(|| "no answer")?;
    match response.status() {
        status if status.is_success() => Ok(Answer::Taken),
        StatusCode::TOO_MANY_REQUESTS => {
            let header = response.headers().get(RETRY_AFTER);
            let seconds = header.and_then(|value| value.to_str().ok()?.parse::<f64>().ok());
            let wait = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            let wait = wait.unwrap_or(Duration::from_secs(2));
            Ok(Answer::TryAfter(
                wait.clamp(Duration::from_millis(250), 2 * PATIENCE),
            ))
        }
        status => Err(Error::failed(format!(
            "the answer was status {}",
            status.as_u16()
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_failure_suffix_never_lands_in_the_query_or_fragment() {
        for (url, suffix, expected) in [
            ("/ping/a", "/fail", "/ping/a/fail"),
            (
                "/ping/a/?create=1#top",
                "/fail",
                "/ping/a/fail?create=1#top",
            ),
            ("/push/a?msg=x", "?status=down", "/push/a?msg=x&status=down"),
            ("/push/a?msg=x", "&status=down", "/push/a?msg=x&status=down"),
            ("/topic", "-failed", "/topic-failed"),
            ("/a/?b", "", "/a/?b"),
        ] {
            let mut monitor = Monitor::default();
            monitor.failure_suffix = Some(suffix.into());
            let webhook = Webhook {
                url: format!("http://localhost{url}").parse().unwrap(),
                token: None,
                monitor,
            };
            let failed = webhook.url_for(false);
            assert_eq!(failed.as_str(), format!("http://localhost{expected}"));
            assert_eq!(webhook.url_for(true), webhook.url);
        }
    }
}
