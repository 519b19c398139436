//! Leader election. It only saves work and keeps to `--max-concurrent`: servers are safe even if
//! two operators run at once.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::time::{sleep, timeout};

use crate::config::Config;

const NAME: &str = "savepoint-operator";
const TERM: Duration = Duration::from_secs(30);
const RENEW_EVERY: Duration = Duration::from_secs(5);
const GIVE_UP_AFTER: Duration = Duration::from_secs(20);

pub struct Leader {
    api: Api<Lease>,
    identity: String,
}

impl Leader {
    pub fn new(client: &Client, config: &Config) -> Self {
        Self {
            api: Api::namespaced(client.clone(), &config.namespace),
            identity: config.identity.clone(),
        }
    }

    /// Goes by our own clock: another's term is over once its Lease has not changed for that long.
    pub async fn acquire(&self) {
        let mut watched = (None, Instant::now());
        loop {
            match self.read().await {
                Ok(lease) => {
                    if lease.metadata.resource_version != watched.0 {
                        watched = (lease.metadata.resource_version.clone(), Instant::now());
                    }
                    let is_open = holder(&lease).is_none_or(|name| name == self.identity)
                        || watched.1.elapsed() > TERM;
                    if is_open && self.write(lease, Some(&self.identity)).await.is_ok() {
                        return tracing::info!("leading as {}", self.identity);
                    }
                }
                Err(error) => tracing::warn!("cannot read the leader's Lease: {error}"),
            }
            sleep(Duration::from_secs(1)).await;
        }
    }

    /// Returns only when the lead is lost.
    pub async fn keep(&self) -> anyhow::Result<()> {
        let mut renewed = Instant::now();
        while renewed.elapsed() < GIVE_UP_AFTER {
            sleep(RENEW_EVERY).await;
            match timeout(RENEW_EVERY, self.write_if_ours(Some(&self.identity))).await {
                Ok(Ok(true)) => renewed = Instant::now(),
                Ok(Ok(false)) => break,
                failure => tracing::warn!("cannot renew the leader's Lease: {failure:?}"),
            }
        }
        anyhow::bail!("this replica no longer holds the leader's Lease, so it stops")
    }

    pub async fn resign(&self) -> anyhow::Result<()> {
        timeout(RENEW_EVERY, self.write_if_ours(None)).await??;
        Ok(())
    }

    async fn write_if_ours(&self, next: Option<&str>) -> kube::Result<bool> {
        let lease = self.read().await?;
        if holder(&lease).is_some_and(|name| name != self.identity) {
            return Ok(false);
        }
        self.write(lease, next).await.map(|_| true)
    }

    async fn read(&self) -> kube::Result<Lease> {
        let mut lease = self.api.get_opt(NAME).await?.unwrap_or_default();
        lease.metadata.name = Some(NAME.into());
        Ok(lease)
    }

    async fn write(&self, mut lease: Lease, holder: Option<&str>) -> kube::Result<Lease> {
        lease.spec = Some(LeaseSpec {
            holder_identity: holder.map(String::from),
            lease_duration_seconds: Some(TERM.as_secs() as i32),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        });
        match lease.metadata.resource_version {
            Some(_) => self.api.replace(NAME, &PostParams::default(), &lease).await,
            None => self.api.create(&PostParams::default(), &lease).await,
        }
    }
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref()
}
