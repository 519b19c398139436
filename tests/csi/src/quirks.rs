//! A test holds a step up with the annotation `stand-in/STEP` on a claim that the step concerns.
//!
//! | Step | For as long as the annotation is there |
//! |---|---|
//! | `controller` | The controller ignores the snapshot, as it does a group while its gate `CSIVolumeGroupSnapshot` is off |
//! | `sidecar` | The driver's sidecar, which has the same gate, ignores the content |
//! | `finalizer` | A group has its content, and not yet its finalizer |
//! | `member` | A group's member exists, and its status does not yet name the group |
//! | `cut`, `ready` | The driver is at work. With the value `fail`, it answers with an error |

use anyhow::Result;
use kube::ResourceExt;
use kube::api::DynamicObject;

use crate::world::{Kind, World};

#[derive(Clone, Copy, PartialEq)]
pub enum Quirk {
    Hold,
    Fail,
}

pub fn on(claims: &[DynamicObject], step: &str) -> Option<Quirk> {
    let key = format!("stand-in/{step}");
    let value = claims.iter().find_map(|c| c.annotations().get(&key))?;
    Some(if value == "fail" {
        Quirk::Fail
    } else {
        Quirk::Hold
    })
}

impl World {
    /// Among the claims of these volumes, in the namespace of `near`.
    pub async fn quirk(
        &self,
        near: &DynamicObject,
        volumes: &[&str],
        step: &str,
    ) -> Result<Option<Quirk>> {
        let mut claims = self.list(Kind::Claim, near).await?;
        claims.retain(|claim| on(std::slice::from_ref(claim), step).is_some());
        Ok(on(&self.claims_on(claims, volumes).await?, step))
    }
}
