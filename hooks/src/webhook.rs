//! Posts the outcome of each backup, and of other work that fails.

use std::time::{Duration, Instant};

use reqwest::header::RETRY_AFTER;
use reqwest::{StatusCode, Url};
use savepoint_engine::Control;
use savepoint_manifest::{Done, Http, Monitor, Suspicion};
use serde_json::{Value, json};

use crate::site::Remote;
use savepoint_engine::error::{Code, Context, Error, Result};
use savepoint_engine::points::Standing;

const TIMEOUT: Duration = Duration::from_secs(10);
const ATTEMPTS: usize = 2;
/// How long a receiver that says "too many requests" is waited for, in all.
const PATIENCE: Duration = Duration::from_secs(60);

/// The address that a target's `monitor` names.
#[derive(Clone)]
pub struct Webhook {
    url: Url,
    failure_suffix: String,
}

/// Where the server stands after a new point. The default says nothing of that.
#[derive(Default)]
pub struct Outlook {
    /// All that needs attention.
    pub warnings: Vec<String>,
    /// Why that point is suspect, if it is.
    pub suspect: Option<Vec<Suspicion>>,
    /// The id of the last good point.
    pub last_good: Option<String>,
}

impl From<Option<&Standing>> for Outlook {
    fn from(standing: Option<&Standing>) -> Self {
        standing.map_or_else(Self::default, |now| Self {
            warnings: now.warnings(),
            suspect: now.suspect.as_ref().map(|point| point.reasons.clone()),
            last_good: now.last_point.as_ref().map(|point| point.id.clone()),
        })
    }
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
        let unset = |name| {
            Error::new(
                Code::Usage,
                format!("monitor.webhookEnv names {name}, which is not set"),
            )
        };
        let from_variable = monitor
            .webhook_env
            .as_ref()
            .map(|name| std::env::var(name).map_err(|_| unset(name)))
            .transpose()?;
        let Some(url) = from_variable.or(monitor.webhook.clone()) else {
            return Ok(None);
        };
        let url = Url::parse(url.trim()).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| Error::new(Code::Usage, "the webhook is not an http or https URL"))?;
        Ok(Some(Self {
            url,
            failure_suffix: monitor.failure_suffix.clone().unwrap_or_default(),
        }))
    }

    /// A webhook that is down must not stop the backups.
    pub fn post(&self, server: &str, job: &str, done: &Done, outlook: Outlook, control: &Control) {
        let is_well = done.succeeded && outlook.warnings.is_empty();
        let http = Http {
            url: self.url_for(is_well).into(),
            headers: [("content-type".into(), "application/json".into())].into(),
            body: Some(body(server, job, done, outlook).to_string()),
            ..Http::default()
        };
        if let Err(error) = deliver(&http, control) {
            tracing::warn!("the webhook was not reached: {error}");
        }
    }

    /// The suffix extends the path. What it has after a `?` or `&` joins the query.
    fn url_for(&self, is_well: bool) -> Url {
        let mut url = self.url.clone();
        if is_well {
            return url;
        }
        let suffix = self.failure_suffix.as_str();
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

fn body(server: &str, job: &str, done: &Done, outlook: Outlook) -> Value {
    let verb = match (done.succeeded, &outlook.suspect) {
        (false, _) => "FAILED",
        (true, Some(_)) => "is SUSPECT",
        (true, None) => "succeeded",
    };
    let message = [vec![done.message.clone()], outlook.warnings]
        .concat()
        .join("; ");
    let text = format!("{server}: {job} {verb}: {message:.1500}");
    // Discord shows `content` and Slack shows `text`. A file's name must not ping a channel.
    json!({
        "server": server, "job": job, "succeeded": done.succeeded, "time": done.time, "message": message,
        "suspect": outlook.suspect,
        "lastGoodPoint": outlook.last_good,
        "content": text, "allowed_mentions": {"parse": []},
        "text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
    })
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
            let webhook = Webhook {
                url: format!("http://localhost{url}").parse().unwrap(),
                failure_suffix: suffix.into(),
            };
            let failed = webhook.url_for(false);
            assert_eq!(failed.as_str(), format!("http://localhost{expected}"));
            assert_eq!(webhook.url_for(true), webhook.url);
        }
    }
}
