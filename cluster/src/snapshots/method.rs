//! Whether and how some claims can be snapshotted. Pure, and asked before the lease is taken.

use std::collections::BTreeMap;

use savepoint_manifest::{Atomicity, ClaimShape, Problem, Strategy};
use serde::{Deserialize, Serialize};

use crate::csi_spec::CsiSpec;

/// What the cluster offers.
#[derive(Clone, Default)]
pub struct Storage {
    /// `None` if VolumeSnapshots are not served.
    pub classes: Option<Vec<Class>>,
    /// The newest served version of the group API, with its classes.
    pub groups: Option<(String, Vec<Class>)>,
    /// Their `driver` is the provisioner.
    pub storage_classes: Vec<Class>,
    pub claims: Vec<Claim>,
}

#[derive(Clone, Default)]
pub struct Class {
    pub name: String,
    pub driver: String,
    pub is_default: bool,
    /// What is made with it stays in the storage system when its object is deleted.
    pub retains: bool,
}

#[derive(Clone, Default)]
pub struct Claim {
    pub name: String,
    /// `None` unless it is bound to a CSI volume that holds a file system.
    pub driver: Option<String>,
    pub storage_class: Option<String>,
    pub access_modes: Vec<String>,
    pub size: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Method {
    pub classes: Classes,
    /// By claim.
    pub shapes: BTreeMap<String, ClaimShape>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Classes {
    Group { version: String, class: String },
    PerClaim(BTreeMap<String, String>),
}

impl Method {
    pub fn choose(strategy: Strategy, spec: &CsiSpec, storage: &Storage) -> Result<Self, Problem> {
        let Some(classes) = &storage.classes else {
            return Err(Problem::error(
                "SnapshotsNotServed",
                "this cluster has no VolumeSnapshot API",
                "install the snapshot CRDs and controller, or use `strategy: restic`",
            ));
        };
        let choice = Choice {
            spec,
            storage,
            is_temporary: strategy == Strategy::CsiRestic,
        };
        let drivers = storage.claims.iter().map(driver);
        let drivers = drivers.collect::<Result<Vec<_>, _>>()?;
        let classes = match choice.group(&drivers)? {
            Ok(group) => group,
            Err(why) if spec.atomicity == Some(Atomicity::Group) => {
                return Err(Problem::error(
                    "GroupSnapshotUnavailable",
                    format!("the target requires a group snapshot, but {why}"),
                    "provide one, or remove `csi.atomicity`",
                ));
            }
            Err(_) => choice.per_claim(classes, &drivers)?,
        };
        let shapes = storage.claims.iter().map(|claim| choice.shape(claim));
        let shapes = shapes.collect::<Result<_, _>>()?;
        Ok(Self { classes, shapes })
    }

    pub fn atomicity(&self) -> Atomicity {
        match self.classes {
            Classes::Group { .. } => Atomicity::Group,
            Classes::PerClaim(_) => Atomicity::PerVolume,
        }
    }

    /// Whether a worker could mount the claims beside the server.
    pub fn lets_worker_mount(&self) -> bool {
        let mut modes = self.shapes.values().flat_map(|shape| &shape.access_modes);
        !modes.any(|mode| mode == "ReadWriteOncePod")
    }

    /// The value of a claim's member label, and the end of its snapshot's name.
    pub fn tag(&self, operation_uid: &str, claim: &str) -> String {
        let index = self.shapes.keys().take_while(|name| *name != claim).count();
        format!("{operation_uid}-{index}")
    }
}

struct Choice<'a> {
    spec: &'a CsiSpec,
    storage: &'a Storage,
    /// Each backup deletes its snapshots and clones, so a class that retains them would leak.
    is_temporary: bool,
}

impl Choice<'_> {
    /// The inner error says why there can be no group.
    fn group(&self, drivers: &[&str]) -> Result<Result<Classes, &'static str>, Problem> {
        const KIND: &str = "VolumeGroupSnapshotClass";
        if self.spec.atomicity == Some(Atomicity::PerVolume) {
            return Ok(Err("the target asks for none"));
        }
        let named = self.spec.group_snapshot_class.as_deref();
        let groups = self.storage.groups.as_ref();
        let offered = groups.map_or(&[][..], |(_, classes)| classes);
        check_named(KIND, named, offered, drivers)?;
        let Some((version, _)) = groups else {
            return Ok(Err("this cluster has no VolumeGroupSnapshot API"));
        };
        let shared = drivers.first();
        let Some(driver) = shared.filter(|first| drivers.iter().all(|other| other == *first))
        else {
            return Ok(Err("the claims have different drivers"));
        };
        let group = self
            .pick(KIND, named, offered, driver)?
            .map(|class| Classes::Group {
                version: version.clone(),
                class,
            });
        Ok(group.ok_or("the claims' driver has no VolumeGroupSnapshotClass"))
    }

    fn per_claim(&self, offered: &[Class], drivers: &[&str]) -> Result<Classes, Problem> {
        const KIND: &str = "VolumeSnapshotClass";
        let named = self.spec.snapshot_class.as_deref();
        check_named(KIND, named, offered, drivers)?;
        let mut classes = BTreeMap::new();
        for (claim, driver) in self.storage.claims.iter().zip(drivers) {
            let class = self.pick(KIND, named, offered, driver)?.ok_or_else(|| {
                let message = format!("the driver {driver} of claim {} has no {KIND}", claim.name);
                Problem::error("NoSnapshotClass", message, "create one")
            })?;
            classes.insert(claim.name.clone(), class);
        }
        Ok(Classes::PerClaim(classes))
    }

    fn pick(
        &self,
        kind: &str,
        named: Option<&str>,
        offered: &[Class],
        driver: &str,
    ) -> Result<Option<String>, Problem> {
        let mut classes: Vec<_> = offered.iter().filter(|c| c.driver == driver).collect();
        if classes.iter().any(|class| Some(&*class.name) == named) {
            classes.retain(|class| Some(&*class.name) == named);
        } else if classes.iter().any(|class| class.is_default) {
            classes.retain(|class| class.is_default);
        }
        match classes.as_slice() {
            [] => Ok(None),
            [class] if class.retains && self.is_temporary => Err(retains(kind, &class.name)),
            [class] => Ok(Some(class.name.clone())),
            _ => Err(Problem::error(
                "NoSnapshotClass",
                format!("the driver {driver} has more than one {kind}, and no single default"),
                "name one under `csi`",
            )),
        }
    }

    fn shape(&self, claim: &Claim) -> Result<(String, ClaimShape), Problem> {
        let of_clones = self.spec.clone_storage_class.as_ref();
        let known = |name: Option<&String>| {
            let mut classes = self.storage.storage_classes.iter();
            classes.find(|class| {
                Some(&class.name) == name && Some(&class.driver) == claim.driver.as_ref()
            })
        };
        let own = claim.storage_class.as_ref();
        let Some(class) = known(of_clones.or(own)) else {
            let message = format!(
                "no claim could be made from a snapshot of {}, since {:?} is not a StorageClass of its driver",
                claim.name,
                of_clones.or(own).map_or("", String::as_str)
            );
            let remedy = "name one in `csi.cloneStorageClass`";
            return Err(Problem::error("NoStorageClass", message, remedy));
        };
        if class.retains && self.is_temporary {
            return Err(retains("StorageClass", &class.name));
        }
        let shape = ClaimShape {
            storage_class: known(own).unwrap_or(class).name.clone(),
            access_modes: claim.access_modes.clone(),
            size: claim.size.clone(),
        };
        Ok((claim.name.clone(), shape))
    }
}

fn driver(claim: &Claim) -> Result<&str, Problem> {
    claim.driver.as_deref().ok_or_else(|| {
        Problem::error(
            "NotCsi",
            format!(
                "the claim {} is not bound to a CSI volume with a file system",
                claim.name
            ),
            "move it to CSI storage, exclude its volume, or use `strategy: restic`",
        )
    })
}

fn check_named(
    kind: &str,
    named: Option<&str>,
    offered: &[Class],
    drivers: &[&str],
) -> Result<(), Problem> {
    let fits = |name: &&str| {
        let mut classes = offered.iter();
        classes.any(|class| class.name == *name && drivers.contains(&&*class.driver))
    };
    named.filter(|name| !fits(name)).map_or(Ok(()), |name| {
        Err(Problem::error(
            "NoSnapshotClass",
            format!("there is no {kind} {name} for the claims' driver"),
            "create it, or correct the name under `csi`",
        ))
    })
}

fn retains(kind: &str, name: &str) -> Problem {
    Problem::error(
        "ClassRetains",
        format!(
            "the {kind} {name} has the policy Retain, so each backup would leave a copy behind"
        ),
        "name one with the policy Delete under `csi`",
    )
}
