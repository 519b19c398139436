//! Collects what some work logs, for a user who does not see this pod's log.

use std::fmt::Debug;
use std::sync::mpsc::{self, SyncSender};

use savepoint_cluster::reading::Logged;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// With these limits the messages fit into the ending of an answer, which may have 1 MiB.
const MOST_MESSAGES: usize = 64;
const LONGEST_MESSAGE: usize = 2000;

struct Collector(SyncSender<Logged>);

/// Runs `work`, and returns the first messages that it logged on this thread.
pub fn record<T>(work: impl FnOnce() -> T) -> (T, Vec<Logged>) {
    let (sender, messages) = mpsc::sync_channel(MOST_MESSAGES);
    let subscriber = tracing_subscriber::registry().with(Collector(sender));
    let outcome = tracing::subscriber::with_default(subscriber, work);
    (outcome, messages.try_iter().collect())
}

impl<S: Subscriber> Layer<S> for Collector {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let logged: fn(String) -> Logged = match *event.metadata().level() {
            Level::ERROR | Level::WARN => Logged::Warning,
            Level::INFO => Logged::Info,
            _ => return,
        };
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "message" {
                let text = format!("{value:?}").chars().take(LONGEST_MESSAGE).collect();
                let _ = self.0.try_send(logged(text));
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_user_would_have_seen_is_kept_in_order_up_to_a_limit() {
        let ((), log) = record(|| {
            tracing::debug!("a detail");
            tracing::info!("it is point {}", 7);
            for _ in 0..2 * MOST_MESSAGES {
                tracing::warn!("it is suspect");
            }
        });
        assert_eq!(log.len(), MOST_MESSAGES);
        assert_eq!(log[0], Logged::Info("it is point 7".into()));
        assert_eq!(log[1], Logged::Warning("it is suspect".into()));
    }
}
