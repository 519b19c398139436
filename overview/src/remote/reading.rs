//! Asks one question of a target's repository, through a Reading.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use jiff::Zoned;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, PostParams};
use kube::{Api, ResourceExt};
use savepoint_cluster::Reading;
use savepoint_cluster::reading::{About, Ending, Logged, Question, ReadingSpec};
use savepoint_engine::Control;
use savepoint_engine::error::{Context, Error, Result};
use savepoint_manifest::printable;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::fleet::InCluster;

const LOOK_EVERY: Duration = Duration::from_millis(200);
const WAIT_FOR_OPERATOR: Duration = Duration::from_secs(360);
/// A pod runs a moment before its program listens.
const WAIT_FOR_PORT: Duration = Duration::from_secs(30);
const LONGEST_ENDING: u64 = 1 << 20;

/// Writes the answer to `out`, and logs what the pod logged for it. An error means that no whole
/// answer came. If the pod could not read the repository, the ending says so.
pub fn read(
    target: &InCluster,
    about: About,
    as_json: bool,
    out: &mut dyn Write,
    control: &Control,
) -> Result<Ending> {
    let mut token = [0; 32];
    getrandom::fill(&mut token).context(|| "cannot make a token")?;
    let token = hex::encode(token);
    let spec = ReadingSpec {
        target: target.name.clone(),
        token_digest: Reading::digest_of(&token),
        time_zone: time_zone(),
    };
    let mut reading = Reading::new("", spec);
    (reading.metadata.name, reading.metadata.generate_name) =
        (None, Some(format!("{}-", target.name)));
    let api = Api::<Reading>::namespaced(target.client.clone(), &target.namespace);
    let name = target
        .ask(
            "create a Reading",
            api.create(&PostParams::default(), &reading),
        )?
        .name_any();
    let question = Question {
        token,
        as_json,
        about,
    };
    let ending = await_pod(target, &api, &name, control).and_then(|pod| {
        target.runtime.block_on(async {
            tokio::select! {
                ending = ask(target, &pod, &question, out) => ending,
                error = interruption(control) => Err(error),
            }
        })
    });
    // The operator deletes one that is left behind.
    let _ = target
        .runtime
        .block_on(api.delete(&name, &DeleteParams::default()));
    ending.inspect(|ending| ending.log.iter().for_each(log))
}

fn log(message: &Logged) {
    match message {
        Logged::Info(text) => tracing::info!("{}", printable(text)),
        Logged::Warning(text) => tracing::warn!("{}", printable(text)),
    }
}

fn time_zone() -> String {
    let now = Zoned::now();
    // POSIX counts its offsets westwards.
    let by_offset = || format!("<{}>{}", now.strftime("%z"), -now.offset());
    now.time_zone()
        .iana_name()
        .map_or_else(by_offset, String::from)
}

fn await_pod(
    target: &InCluster,
    api: &Api<Reading>,
    name: &str,
    control: &Control,
) -> Result<String> {
    let (began, mut shown) = (Instant::now(), None);
    while began.elapsed() < WAIT_FOR_OPERATOR {
        control.check()?;
        let status = target
            .ask("read the Reading", api.get(name))?
            .status
            .unwrap_or_default();
        if let Some(why) = status.failure {
            return Err(Error::failed(format!(
                "the repository cannot be read: {why}"
            )));
        } else if let Some(pod) = status.pod {
            return Ok(pod);
        } else if status.waiting_for != shown {
            shown = status.waiting_for;
            shown
                .iter()
                .for_each(|what| tracing::info!("waiting for a pod: {what}"));
        }
        std::thread::sleep(LOOK_EVERY);
    }
    Err(Error::failed(
        "no pod has started for the Reading; check that the operator runs",
    ))
}

async fn interruption(control: &Control) -> Error {
    loop {
        match control.check() {
            Ok(()) => tokio::time::sleep(LOOK_EVERY).await,
            Err(error) => return error,
        }
    }
}

async fn ask(
    target: &InCluster,
    pod: &str,
    question: &Question,
    out: &mut dyn Write,
) -> Result<Ending> {
    let pods = Api::<Pod>::namespaced(target.client.clone(), &target.namespace);
    let began = Instant::now();
    loop {
        let forwarder = pods.portforward(pod, &[Reading::PORT]).await;
        let mut forwarder = forwarder
            .context(|| "cannot reach the Reading's pod, which takes the right pods/portforward")?;
        let stream = forwarder.take_stream(Reading::PORT);
        let mut stream =
            BufReader::new(stream.ok_or_else(|| Error::failed("the port is not forwarded"))?);
        let is_answered = async {
            stream
                .write_all(format!("{}\n", json!(question)).as_bytes())
                .await?;
            stream.fill_buf().await.map(|first| !first.is_empty())
        };
        let is_answered = match forwarder.take_error(Reading::PORT) {
            Some(refusal) => tokio::select! {
                biased;
                answered = is_answered => answered.unwrap_or(false),
                Some(_) = refusal => false,
            },
            None => is_answered.await.unwrap_or(false),
        };
        if is_answered {
            return receive(stream, out)
                .await
                .context(|| "the answer was cut short");
        } else if began.elapsed() > WAIT_FOR_PORT {
            return Err(Error::failed(format!("the pod {pod} does not answer")));
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

async fn receive(
    mut stream: BufReader<impl AsyncRead + Unpin>,
    out: &mut dyn Write,
) -> io::Result<Ending> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let mut left = stream.read_u32().await? as usize;
        if left == 0 {
            break;
        }
        while left > 0 {
            let length = left.min(buffer.len());
            left -= stream.read_exact(&mut buffer[..length]).await?;
            out.write_all(&buffer[..length])?;
        }
    }
    out.flush()?;
    let mut line = String::new();
    stream.take(LONGEST_ENDING).read_line(&mut line).await?;
    Ok(serde_json::from_str(&line)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_answer_that_ends_anywhere_early_is_an_error() {
        let whole = b"\0\0\0\x02ab\0\0\0\x01c\0\0\0\0{\"failure\":null}";
        for length in 0..=whole.len() {
            let (stream, mut out) = (io::Cursor::new(whole[..length].to_vec()), Vec::new());
            let ending = receive(BufReader::new(stream), &mut out).await;
            assert_eq!(ending.is_ok(), length == whole.len());
            assert!(ending.is_err() || out == b"abc");
        }
    }
}
