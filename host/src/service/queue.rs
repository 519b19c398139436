//! Where work waits for its turn. `order` has the rules.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use savepoint_engine::Control;

use super::order::{self, Entry, Kind, Limits, Stage};
use super::pulse::Pulse;

pub struct Queue {
    limits: Limits,
    /// Each piece of work gets one like it, but its own.
    pub control: Control,
    /// Oldest first.
    places: Mutex<Vec<Place>>,
    changed: Condvar,
    /// Some work has ended since `has_come_to_rest` last said so.
    has_worked: AtomicBool,
}

struct Place {
    entry: Entry,
    pulse: Arc<Pulse>,
    began: Option<Instant>,
}

/// A place in the queue, and then the right to run, until it is dropped.
pub struct Ticket {
    queue: Arc<Queue>,
    pub kind: Kind,
    pub pulse: Arc<Pulse>,
}

impl Queue {
    pub fn new(limits: Limits, control: &Control) -> Arc<Self> {
        Arc::new(Self {
            limits,
            control: control.clone(),
            places: Mutex::default(),
            changed: Condvar::new(),
            has_worked: AtomicBool::default(),
        })
    }

    pub fn join(self: &Arc<Self>, kind: Kind, server: Option<&str>, repository: &str) -> Ticket {
        let pulse = Arc::new(Pulse::new(self.control.separate()));
        let entry = Entry {
            kind,
            server: server.map(String::from),
            repository: repository.into(),
            stage: Stage::Waiting,
        };
        let mut places = self.places();
        places.push(Place {
            entry,
            pulse: Arc::clone(&pulse),
            began: None,
        });
        self.decide(&mut places);
        let queue = Arc::clone(self);
        Ticket { queue, kind, pulse }
    }

    /// Notices work that has fallen silent, and passes on a cancellation of the service.
    pub fn review(&self) {
        let mut places = self.places();
        for place in places.iter_mut() {
            if let Some(age) = place.began.map(|began| began.elapsed()) {
                let silence = place.pulse.silence();
                place.entry.stage = Stage::Running { age, silence };
            }
        }
        self.decide(&mut places);
    }

    /// Whether some work is getting anywhere.
    pub fn is_working(&self) -> bool {
        let is_working = |place: &Place| place.entry.has_moved_within(self.limits.patience);
        self.places().iter().any(is_working)
    }

    /// True once after each spell of work.
    pub fn has_come_to_rest(&self) -> bool {
        !self.is_working() && self.has_worked.swap(false, Ordering::Relaxed)
    }

    /// The servers whose work is running in this repository.
    pub fn servers_in(&self, repository: &str) -> Vec<String> {
        let places = self.places();
        let entries = places.iter().map(|place| &place.entry);
        let running = entries.filter(|entry| entry.is_running() && entry.repository == repository);
        running.filter_map(|entry| entry.server.clone()).collect()
    }

    pub fn is_closed(&self) -> bool {
        self.control.is_cancelled()
    }

    pub fn patience(&self) -> Duration {
        self.limits.patience
    }

    fn decide(&self, places: &mut [Place]) {
        if self.is_closed() {
            places.iter().for_each(|place| place.pulse.control.cancel());
            return self.changed.notify_all();
        }
        let mut entries = Vec::from_iter(places.iter().map(|place| place.entry.clone()));
        while let Some(index) = order::next(&entries, self.limits) {
            let (age, silence) = (Duration::ZERO, Duration::ZERO);
            entries[index].stage = Stage::Running { age, silence };
            places[index].entry.stage = entries[index].stage;
            places[index].began = Some(Instant::now());
            self.changed.notify_all();
        }
        let giving_way = (places.iter()).filter(|place| order::gives_way(&place.entry, &entries));
        giving_way.for_each(|place| place.pulse.control.cancel());
    }

    fn places(&self) -> MutexGuard<'_, Vec<Place>> {
        self.places.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Ticket {
    /// Waits at most `time`, and less if the service is stopping.
    pub fn has_its_turn(&self, time: Duration) -> bool {
        let is_running = |places: &[Place]| {
            (places.iter()).any(|place| self.is_for(place) && place.entry.is_running())
        };
        let queue = &self.queue;
        let must_wait = |places: &mut Vec<Place>| !is_running(places) && !queue.is_closed();
        let waited = queue
            .changed
            .wait_timeout_while(queue.places(), time, must_wait);
        is_running(&waited.unwrap_or_else(PoisonError::into_inner).0)
    }

    fn is_for(&self, place: &Place) -> bool {
        Arc::ptr_eq(&place.pulse, &self.pulse)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut places = self.queue.places();
        places.retain(|place| !self.is_for(place));
        self.queue.has_worked.store(true, Ordering::Relaxed);
        self.queue.decide(&mut places);
    }
}
