//! Runs a reconciler over a table: for each object when it changes or asks for it, never twice at
//! once for the same object, and side by side for different ones.
//!
//! This is kube's `applier`, the core of its `Controller`. A `Controller` would open watches of its
//! own, where all reconcilers, and a standby's metrics, are to share one cache.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::{FutureExt, StreamExt};
use kube::runtime::applier;
use kube::runtime::controller::{Action, Config};

use crate::api::is_conflict;
use crate::table::{Object, Table, key};

const RETRY_AFTER: Duration = Duration::from_secs(1);

pub trait Reconciler: Send + Sync + 'static {
    type Object: Object;
    /// Goes before an object's name in the log.
    const DOING: &str;
    /// How long an object must have been left alone before each look.
    const DEBOUNCE: Duration = Duration::ZERO;

    fn reconcile(&self, object: &Self::Object) -> impl Future<Output = Result<Action>> + Send;
}

/// Never returns.
pub async fn run<R: Reconciler>(table: &Table<R::Object>, reconciler: R) {
    // In a task of its own, a panic fails only this one look.
    let reconcile = |object: Arc<R::Object>, reconciler: Arc<R>| {
        tokio::spawn(async move { reconciler.reconcile(&object).await }).map(|ended| {
            ended
                .unwrap_or_else(|panic| Err(panic.into()))
                .map_err(Failure)
        })
    };
    let looks = applier(
        reconcile,
        error_policy,
        Arc::new(reconciler),
        table.store(),
        table.triggers().map(Ok::<_, Infallible>),
        Config::default().debounce(R::DEBOUNCE),
    );
    // Failures are logged already. The only other error is that an object has been deleted.
    looks.for_each(|_| async {}).await
}

fn error_policy<R: Reconciler>(object: Arc<R::Object>, failure: &Failure, _: Arc<R>) -> Action {
    let (namespace, name) = key(kube::Resource::meta(&*object));
    match is_conflict(&failure.0) {
        true => tracing::debug!("{} {namespace}/{name}: {failure}", R::DOING),
        false => tracing::warn!("{} {namespace}/{name}: {failure}", R::DOING),
    }
    Action::requeue(RETRY_AFTER)
}

/// kube wants a `std::error::Error`, which anyhow's error is not.
#[derive(Debug)]
struct Failure(anyhow::Error);

impl std::error::Error for Failure {}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use futures::channel::mpsc::{UnboundedSender, unbounded};
    use k8s_openapi::api::core::v1::Pod;
    use kube::ResourceExt;
    use kube::runtime::watcher::Event;
    use serde_json::json;

    use super::*;
    use crate::table::Wake;

    /// Tells of each look, and then does what the pod's name says.
    struct Scripted(UnboundedSender<String>);

    impl Reconciler for Scripted {
        type Object = Pod;
        const DOING: &str = "test of";

        async fn reconcile(&self, pod: &Pod) -> Result<Action> {
            self.0.unbounded_send(pod.name_any())?;
            match pod.name_any().as_str() {
                "hangs" => pending().await,
                "fails" => anyhow::bail!("as asked"),
                _ => Ok(Action::await_change()),
            }
        }
    }

    fn pod(name: &str) -> Pod {
        serde_json::from_value(json!({"metadata": {"namespace": "games", "name": name}})).unwrap()
    }

    #[tokio::test]
    async fn a_look_that_hangs_holds_up_no_other_and_one_that_fails_is_repeated() {
        let ((events, watch), (sender, mut looks)) = (unbounded(), unbounded());
        let send = |event| events.unbounded_send(Ok(event)).unwrap();
        let table = Table::reflect(watch, |_| {});
        send(Event::InitApply(pod("hangs")));
        send(Event::InitDone);
        // As after a standby has taken over: the list was complete before the reconciler began.
        table.store().wait_until_ready().await.unwrap();
        let script = async {
            assert_eq!(looks.next().await.unwrap(), "hangs");
            send(Event::Apply(pod("hangs")));
            send(Event::Apply(pod("sound")));
            assert_eq!(looks.next().await.unwrap(), "sound");
            table.wake(Wake::One(key(&pod("sound").metadata)));
            assert_eq!(looks.next().await.unwrap(), "sound");
            send(Event::Apply(pod("fails")));
            assert_eq!(looks.next().await.unwrap(), "fails");
            assert_eq!(looks.next().await.unwrap(), "fails");
        };
        tokio::select! {
            () = run(&table, Scripted(sender)) => unreachable!(),
            done = tokio::time::timeout(Duration::from_secs(60), script) => done.unwrap(),
        }
    }
}
