//! The objects that ask the snapshot controller for snapshots of some claims. Pure.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject};
use savepoint_manifest::Atomicity;
use serde_json::json;

use super::objects::resource;
use super::{
    Classes, GROUP_API, Method, Orders, content_resource, group_resource, snapshot_resource,
};
use crate::{OPERATION_LABEL, OperationRef};

/// A group snapshot selects by label, so its claims are labelled while it is taken. This label has
/// a value for each claim.
pub const MEMBER_LABEL: &str = "savepoint.dev/member";
/// This one has the same value on all claims of an operation.
const GROUP_LABEL: &str = "savepoint.dev/group";

pub struct Request {
    pub kind: ApiResource,
    pub content_kind: ApiResource,
    pub objects: Vec<DynamicObject>,
    pub atomicity: Atomicity,
}

impl Request {
    /// `claims` are those of `method` or, for a safety point, some of them.
    ///
    /// The controller reads only a selector's `matchLabels`, which can pick all claims of the
    /// operation or a single one. Some of them therefore get a group each.
    pub fn new(
        orders: &Orders,
        method: &Method,
        operation: &OperationRef,
        claims: &BTreeSet<String>,
    ) -> Self {
        let tagged = claims
            .iter()
            .map(|claim| (claim, method.tag(&operation.uid, claim)));
        let object = |kind: &ApiResource, tag: &str, spec| {
            let mut object = DynamicObject::new(&format!("savepoint-{tag}"), kind);
            let labels = object.labels_mut();
            labels.insert(OPERATION_LABEL.into(), operation.uid.clone());
            object.data(json!({"spec": spec}))
        };
        match &method.classes {
            Classes::PerClaim(classes) => {
                let kind = snapshot_resource();
                let snapshots = tagged.map(|(claim, tag)| {
                    let source = json!({"persistentVolumeClaimName": claim});
                    let spec =
                        json!({"volumeSnapshotClassName": classes.get(claim), "source": source});
                    let mut snapshot = object(&kind, &tag, spec);
                    snapshot.metadata.owner_references = Some(orders.owners(operation));
                    snapshot
                });
                Self {
                    objects: snapshots.collect(),
                    kind,
                    content_kind: content_resource(),
                    atomicity: Atomicity::PerVolume,
                }
            }
            // A group gets its owners only once it is a point. Until then, deleting its Backup would
            // delete it before the snapshot controller is able to clean up after it.
            Classes::Group { version, class } => {
                let kind = group_resource(version);
                let group = |label: &str, tag: &str| {
                    let source = json!({"selector": {"matchLabels": {label: tag}}});
                    object(
                        &kind,
                        tag,
                        json!({"volumeGroupSnapshotClassName": class, "source": source}),
                    )
                };
                let objects = match method.shapes.keys().eq(claims) {
                    true => vec![group(GROUP_LABEL, &operation.uid)],
                    false => tagged.map(|(_, tag)| group(MEMBER_LABEL, &tag)).collect(),
                };
                Self {
                    atomicity: match objects.len() {
                        1 => Atomicity::Group,
                        _ => Atomicity::PerVolume,
                    },
                    objects,
                    kind,
                    content_kind: resource(GROUP_API, version, "VolumeGroupSnapshotContent"),
                }
            }
        }
    }
}

impl Method {
    /// The labels by which the operation's groups select one of its claims.
    pub fn labels(&self, operation_uid: &str, claim: &str) -> BTreeMap<&'static str, String> {
        BTreeMap::from([
            (GROUP_LABEL, operation_uid.to_owned()),
            (MEMBER_LABEL, self.tag(operation_uid, claim)),
        ])
    }
}
