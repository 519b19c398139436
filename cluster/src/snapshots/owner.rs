//! Whose a point of snapshots is. Pure.
//!
//! Points lie in their server's namespace, so only two targets there can be mistaken for each other.

use std::collections::BTreeSet;

use kube::ResourceExt;
use savepoint_manifest::{Manifest, Strategy, Target};

use crate::{BackupTarget, VolumeStatus};

/// Pairs of a volume's name and its claim's. They outlast a workload and claims that are made anew.
type Claims = BTreeSet<(String, String)>;

pub struct Owner {
    name: String,
    uid: Option<String>,
    claims: Claims,
    /// The targets of other workloads that have the same `name`.
    rivals: Vec<(String, Claims)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kin {
    Own,
    /// It has the name, and no target answers for it. It may be this server's, from before a move.
    Unclaimed,
    Foreign,
}

impl Owner {
    pub(super) fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            uid: None,
            claims: Claims::new(),
            rivals: Vec::new(),
        }
    }

    /// `found` is the server as it was discovered. Without it, the target's status stands in.
    pub fn new<'a>(
        target: &BackupTarget,
        found: Option<&Target>,
        all: impl IntoIterator<Item = &'a BackupTarget>,
    ) -> Self {
        let name = found.map_or(target.server_name(), |found| found.name.clone());
        let rivals = all.into_iter().filter(|other| {
            other.namespace() == target.namespace()
                && other.spec.strategy == Strategy::Csi
                && other.spec.workload_ref != target.spec.workload_ref
                && other.server_name() == name
        });
        let rivals = rivals.map(|other| (other.name_any(), in_status(other)));
        let volumes = found.map(|found| found.volumes.iter());
        let volumes = volumes.map(|all| claims(all.map(|volume| (&volume.record()).into())));
        Self {
            rivals: rivals.collect(),
            name,
            uid: found.and_then(|found| found.server_uid.clone()),
            claims: volumes.unwrap_or_else(|| in_status(target)),
        }
    }

    /// For each other server of the same name, a sentence that says so.
    pub fn rivals(&self) -> Vec<String> {
        let words = |(target, _): &(String, _)| {
            format!(
                "another server, that of the target {target}, also backs up as {:?}; its points are left alone, but give each server its own `name`",
                self.name
            )
        };
        self.rivals.iter().map(words).collect()
    }

    pub(super) fn kin(&self, point: &Manifest) -> Kin {
        let held = claims(point.snapshots().map(|(volume, _)| volume.into()));
        let is_of = |claims: &Claims| !held.is_empty() && held.is_subset(claims);
        // Two workloads have the same UID if one resource controls both.
        let has_our_uid = self.uid.is_some() && self.uid == point.server.uid;
        let fits_a_rival = self.rivals.iter().any(|(_, theirs)| is_of(theirs));
        match (is_of(&self.claims), fits_a_rival) {
            _ if point.server.name != self.name => Kin::Foreign,
            (true, false) => Kin::Own,
            (true, true) if has_our_uid => Kin::Own,
            (_, true) => Kin::Foreign,
            (false, false) if has_our_uid && self.rivals.is_empty() => Kin::Own,
            (false, false) => Kin::Unclaimed,
        }
    }
}

fn in_status(target: &BackupTarget) -> Claims {
    claims(
        target
            .status
            .iter()
            .flat_map(|status| status.volumes.clone()),
    )
}

fn claims(volumes: impl Iterator<Item = VolumeStatus>) -> Claims {
    let pairs = volumes.filter_map(|volume| Some((volume.name, volume.claim?)));
    pairs.collect()
}
