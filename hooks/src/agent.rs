//! The protocol of a game panel's sidecar.

use std::time::Instant;

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::{Certificate, Identity, Method};
use savepoint_manifest::{Action, Agent, AgentCall, Hooks};
use serde::Deserialize;

use super::{Answer, Failure, Site, excerpt, http, secret};
use savepoint_engine::error::{Context, Error, Result};

const UNSUPPORTED: &str = "game does not support quiesce";

#[derive(Deserialize)]
struct Verdict {
    quiesced: bool,
    reason: Option<String>,
}

/// Whether `quiesce` asks an agent, which alone can answer that it is not supported.
pub fn may_decline(hooks: &Hooks) -> bool {
    hooks
        .quiesce
        .iter()
        .any(|step| matches!(step.action, Action::Agent(_)))
}

pub fn call(
    agent: &Agent,
    call: AgentCall,
    site: &impl Site,
    deadline: Instant,
) -> Result<Answer, Failure> {
    let (status, body) = http::send(
        request(agent, Method::POST, &call.to_string(), site)?,
        deadline,
    )?;
    judge(call, status, body)
}

/// Any answer will do: it shows that the agent is there and that both sides accept the certificates.
pub fn reach(agent: &Agent, site: &impl Site, deadline: Instant) -> Result<(), Failure> {
    http::send(request(agent, Method::OPTIONS, "", site)?, deadline).map(drop)
}

fn request(agent: &Agent, method: Method, path: &str, site: &impl Site) -> Result<RequestBuilder> {
    let mut client = Client::builder();
    if let Some(path) = &agent.ca_file {
        let roots =
            Certificate::from_pem_bundle(secret::from_file(path)?.as_bytes()).unwrap_or_default();
        if roots.is_empty() {
            return Err(Error::failed(format!(
                "{} holds no certificate in PEM form; check agent.caFile",
                path.display()
            )));
        }
        client = client.tls_certs_only(roots);
    }
    if let (Some(certificate), Some(key)) = (&agent.cert_file, &agent.key_file) {
        let pem = [secret::from_file(certificate)?, secret::from_file(key)?].join("\n");
        client = client.identity(Identity::from_pem(pem.as_bytes()).context(|| {
            format!(
                "{} and {} are not a certificate and its unencrypted key in PEM form",
                certificate.display(),
                key.display()
            )
        })?);
    }
    let url = format!("{}/{path}", agent.url.trim_end_matches('/'));
    Ok(http::begin(client, method, &url, site)?.header("content-length", 0))
}

fn judge(call: AgentCall, status: u16, body: String) -> Result<Answer, Failure> {
    match (status, call, serde_json::from_str(&body).ok()) {
        (200, AgentCall::Unquiesce, _) | (200, _, Some(Verdict { quiesced: true, .. })) => {
            Ok(Answer::Done(body))
        }
        (
            200,
            _,
            Some(Verdict {
                reason: Some(reason),
                ..
            }),
        ) if reason == UNSUPPORTED => Ok(Answer::Declined(reason)),
        _ => Err(Failure::refused(format!(
            "the agent answered status {status}, with {}",
            excerpt(&body)
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_two_agreed_answers_to_quiesce_are_not_failures() {
        let answer = |status, body: &str| judge(AgentCall::Quiesce, status, body.into());
        let declined = r#"{"quiesced": false, "reason": "game does not support quiesce"}"#;
        assert!(matches!(
            answer(200, r#"{"quiesced": true, "new": 1}"#),
            Ok(Answer::Done(_))
        ));
        assert!(matches!(answer(200, declined), Ok(Answer::Declined(_))));
        for (status, body) in [
            (200, r#"{"quiesced": false, "reason": "rcon timed out"}"#),
            (200, r#"{"quiesced": false}"#),
            (200, r#"{"quiesced": "true"}"#),
            (200, ""),
            (202, r#"{"quiesced": true}"#),
            (500, declined),
        ] {
            assert!(answer(status, body).is_err(), "{status} {body}");
        }
    }
}
