//! The snapshots of some claims: one group, or one snapshot each. The operator removes them again
//! unless they become a point.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use kube::api::{ApiResource, DynamicObject, ListParams, PostParams};
use kube::{Api, ResourceExt};
use savepoint_cluster::snapshots::{
    Classes, Delay, Group, Method, Orders, Progress, Request, claim_of, content_resource, identify,
    snapshot_resource, wrong_members,
};
use savepoint_cluster::{OperationKind, OperationStatus, is_status};
use savepoint_engine::error::{Code, Context, Error, Result};
use savepoint_manifest::{Atomicity, SnapshotRecord};

use crate::api::retry;
use crate::link::Link;

/// Short, since it adds to the pause.
const LOOK_FOR_CUT_EVERY: Duration = Duration::from_millis(50);
const LOOK_FOR_READY_EVERY: Duration = Duration::from_millis(500);
/// Longer than the snapshot controller takes to elect a new leader.
const WAIT_FOR_REACTION: Duration = Duration::from_secs(20);

pub struct Set<'a> {
    link: &'a Link,
    orders: &'a Orders,
    method: &'a Method,
    pub claims: BTreeSet<String>,
    request: Request,
    /// Why the cut was given up.
    missed_cut: Option<String>,
}

impl<'a> Set<'a> {
    pub fn new(link: &'a Link, orders: &'a Orders, claims: BTreeSet<String>) -> Result<Self> {
        let method = orders.method.as_ref();
        let method = method.ok_or_else(|| Error::failed("the plan provides for no snapshots"))?;
        Ok(Self {
            link,
            orders,
            method,
            request: Request::new(orders, method, &link.holder.operation, &claims),
            claims,
            missed_cut: None,
        })
    }

    pub fn atomicity(&self) -> Atomicity {
        self.request.atomicity
    }

    /// Returns once later writes no longer reach any of the snapshots.
    pub fn cut(&mut self, deadline: Instant) -> Result<()> {
        // A snapshot of a block device lacks what the game has saved but the kernel has not written.
        rustix::fs::sync();
        let (api, params) = (self.api(&self.request.kind), PostParams::default());
        for object in &self.request.objects {
            let create = || async {
                match api.create(&params, object).await {
                    Err(error) if !is_status(&error, &[409]) => Err(error),
                    _ => Ok(()),
                }
            };
            retry(&self.link.runtime, create).context(|| "cannot create a snapshot")?;
            self.link.control.step("csi.created")?;
        }
        if let Some(why) = self.await_cut(deadline)? {
            return Err(Error::failed(self.missed_cut.insert(why).clone()));
        }
        self.link.control.step("csi.cut")
    }

    /// The pause ends at `maxPause` by itself, with advice that is meant for a copy of files.
    pub fn explain(&self, error: Error) -> Error {
        match &self.missed_cut {
            Some(why) if error.code == Code::Failed => Error::failed(why),
            Some(why) => error.context(why),
            None => error,
        }
    }

    /// Returns why it gave up, if it did. An error is waited out, since the controller tries again.
    fn await_cut(&self, deadline: Instant) -> Result<Option<String>> {
        let (mut before, mut quiet_since) = (Vec::new(), Instant::now());
        loop {
            let mut uncut = self.read()?;
            uncut.retain(|object| Progress::of(object).cut_at.is_none());
            self.note_stall(&uncut);
            if uncut.is_empty() {
                return Ok(None);
            }
            self.link.control.check()?;
            if Instant::now() >= deadline {
                let delay = self.delay(&uncut);
                return Ok(Some(format!(
                    "the snapshots were not taken within maxPause: {delay}"
                )));
            }
            if uncut != before {
                (before, quiet_since) = (uncut, Instant::now());
            } else if quiet_since.elapsed() > WAIT_FOR_REACTION {
                match self.delay(&uncut) {
                    delay if delay.is_hopeless() => {
                        return Ok(Some(format!("no snapshot was taken: {delay}")));
                    }
                    _ => quiet_since = Instant::now(),
                }
            }
            std::thread::sleep(LOOK_FOR_CUT_EVERY);
        }
    }

    /// Waits until each claim's snapshot is ready.
    pub fn ready(&self) -> Result<BTreeMap<String, SnapshotRecord>> {
        let (deadline, mut shown) = (Instant::now() + self.orders.ready_timeout, String::new());
        loop {
            let mut objects = self.read()?;
            let members = self.members(&objects)?;
            let records = self.identify_all(members.as_ref().unwrap_or(&objects))?;
            objects.extend(members.into_iter().flatten());
            objects.retain(|object| !Progress::of(object).is_ready);
            self.note_stall(&objects);
            let delay = objects.iter().map(|object| Delay::of(object, None)).max();
            let mut progress = format!(
                "snapshots ready: {} of {}",
                records.len(),
                self.claims.len()
            );
            if let Some(Delay::Error(error)) = &delay {
                progress += &format!("; the storage reports {error:?}");
            }
            self.show(progress, &mut shown);
            if objects.is_empty() && records.len() == self.claims.len() {
                return self.link.control.step("csi.ready").map(|()| records);
            }
            self.link.control.check()?;
            if Instant::now() >= deadline {
                return Err(Error::failed(format!(
                    "the snapshots did not become ready within csi.readyTimeout: {}",
                    delay.unwrap_or(Delay::Slow)
                )));
            }
            std::thread::sleep(LOOK_FOR_READY_EVERY);
        }
    }

    /// Lets a wake or a restore that waits go first. Snapshots do not tell how far they are, so slow
    /// ones count only for a sleeping server's backup. One that stops its server would never finish.
    fn note_stall(&self, pending: &[DynamicObject]) {
        let holder = &self.link.holder;
        let keeps_asleep =
            holder.preparation.asleep && holder.operation.kind == OperationKind::Backup;
        let is_stuck = |object| keeps_asleep || Progress::of(object).error.is_some();
        if let Ok(mut since) = self.link.stuck_since.lock() {
            *since = pending
                .iter()
                .any(is_stuck)
                .then(|| since.unwrap_or_else(Instant::now));
        }
    }

    fn show(&self, progress: String, shown: &mut String) {
        let status = OperationStatus {
            progress: Some(progress.clone()),
            stalled: Some(false),
            ..OperationStatus::default()
        };
        if progress != *shown && self.link.report(&status).is_ok() {
            *shown = progress;
        }
    }

    /// The snapshots or groups that were asked for, as they are now.
    fn read(&self) -> Result<Vec<DynamicObject>> {
        let api = self.api(&self.request.kind);
        let read = |name: String| {
            retry(&self.link.runtime, || api.get_opt(&name))
                .context(|| format!("cannot read the snapshot {name}"))?
                .filter(|object| object.metadata.deletion_timestamp.is_none())
                .ok_or_else(|| Error::failed(format!("the snapshot {name} has been deleted")))
        };
        let names = self.request.objects.iter().map(ResourceExt::name_any);
        names.map(read).collect()
    }

    fn delay(&self, uncut: &[DynamicObject]) -> Delay {
        let contents = Api::all_with(self.link.client.clone(), &self.request.content_kind);
        let delays = uncut.iter().map(|object| {
            let read = |name| retry(&self.link.runtime, || contents.get_opt(name)).ok()?;
            let content = Progress::of(object).content.and_then(read);
            Delay::of(object, content.as_ref())
        });
        delays.max().unwrap_or(Delay::Slow)
    }

    /// The snapshots that the controller has made for `objects`, if those are groups.
    fn members(&self, objects: &[DynamicObject]) -> Result<Option<Vec<DynamicObject>>> {
        if !matches!(self.method.classes, Classes::Group { .. }) {
            return Ok(None);
        }
        let (api, all) = (self.api(&snapshot_resource()), ListParams::default());
        let list = retry(&self.link.runtime, || api.list(&all));
        let snapshots = list.context(|| "cannot list the snapshots")?.items;
        let groups = objects.iter().map(|group| Group::new(group, &snapshots));
        let members = Vec::from_iter(groups.flat_map(|group| group.members));
        match wrong_members(&members, &self.claims) {
            None => Ok(Some(members.into_iter().cloned().collect())),
            Some(wrong) => Err(Error::failed(format!(
                "no point was made: {wrong}; check what else sets or removes the labels savepoint.dev/* on claims"
            ))),
        }
    }

    /// By claim, those that are ready.
    fn identify_all(
        &self,
        snapshots: &[DynamicObject],
    ) -> Result<BTreeMap<String, SnapshotRecord>> {
        let contents = Api::all_with(self.link.client.clone(), &content_resource());
        let mut records = BTreeMap::new();
        for snapshot in snapshots {
            let (progress, claim) = (Progress::of(snapshot), claim_of(snapshot));
            let shape = self.method.shapes.get(claim);
            let (Some(shape), Some(name), true) = (shape, progress.content, progress.is_ready)
            else {
                continue;
            };
            let content = retry(&self.link.runtime, || contents.get_opt(name))
                .context(|| format!("cannot read the VolumeSnapshotContent {name}"))?;
            let record = content.and_then(|content| identify(snapshot, &content, shape));
            records.extend(record.map(|record| (claim.to_owned(), record)));
        }
        Ok(records)
    }

    fn api(&self, kind: &ApiResource) -> Api<DynamicObject> {
        Api::default_namespaced_with(self.link.client.clone(), kind)
    }
}
