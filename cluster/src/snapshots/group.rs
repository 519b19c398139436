//! A VolumeGroupSnapshot with its members, and what the snapshot controller lets one do with it. Pure.

use std::collections::BTreeSet;

use kube::ResourceExt;
use kube::api::DynamicObject;

use super::{Progress, claim_of};

pub struct Group<'a> {
    object: &'a DynamicObject,
    pub members: Vec<&'a DynamicObject>,
}

impl<'a> Group<'a> {
    /// The controller's own. Only a group that has it takes its content along when it is deleted.
    pub const FINALIZER: &'static str =
        "groupsnapshot.storage.kubernetes.io/volumegroupsnapshot-bound-protection";

    /// `snapshots` are those of the namespace, and must have been read after `object`.
    pub fn new(object: &'a DynamicObject, snapshots: &'a [DynamicObject]) -> Self {
        let is_member = |snapshot: &&DynamicObject| {
            let mut owners = snapshot.owner_references().iter();
            owners.any(|owner| Some(&owner.uid) == object.metadata.uid.as_ref())
        };
        let members = snapshots.iter().filter(is_member).collect();
        Self { object, members }
    }

    /// The controller makes the content first, and adds the finalizer in a later pass.
    pub fn would_leave_its_content(&self) -> bool {
        let mut finalizers = self.object.finalizers().iter();
        Progress::of(self.object).content.is_some() && !finalizers.any(|f| f == Self::FINALIZER)
    }

    /// Whether the controller has come to rest, so that deleting the group leaves nothing behind.
    ///
    /// A member that is deleted before its status names the group stays for good, and can keep its
    /// claim from being deleted. A group that is neither cut nor failing may get members any moment.
    pub fn is_settled(&self) -> bool {
        let progress = Progress::of(self.object);
        let names_group =
            |member: &&DynamicObject| member.data["status"]["volumeGroupSnapshotName"].is_string();
        (progress.cut_at.is_some() || progress.error.is_some())
            && !self.would_leave_its_content()
            && self.members.iter().all(names_group)
    }
}

/// What is wrong with the members of groups that show their cut, and so have them all.
pub fn wrong_members(members: &[&DynamicObject], wanted: &BTreeSet<String>) -> Option<String> {
    let mut found = Vec::from_iter(members.iter().map(|member| claim_of(member)));
    found.sort_unstable();
    let wanted = Vec::from_iter(wanted.iter().map(String::as_str));
    (found != wanted).then(|| {
        format!(
            "the group snapshot holds the claims [{}], but was asked for [{}]",
            found.join(", "),
            wanted.join(", ")
        )
    })
}
