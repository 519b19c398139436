//! Brings a server's copies up to date.

use savepoint_engine::Control;
use savepoint_engine::copies::{self, Errand, Tended};
use savepoint_engine::error::{Error, Result};
use savepoint_engine::points::Standing;
use savepoint_manifest::{CopyRecord, CopySpec};

use crate::target::HostTarget;
use crate::ways::no_such_copy;

/// The default takes all of the target's copies, whatever their schedules.
#[derive(Default)]
pub struct Request<'a> {
    /// Only these.
    pub names: &'a [String],
    /// Create a repository that is missing.
    pub may_create: bool,
}

/// Takes each copy in turn, whether or not the others fail, and records how it went.
pub fn copy(loaded: &HostTarget, request: &Request, control: &Control) -> Result<Vec<Tended>> {
    if loaded.copies.is_empty() {
        let message = "there is nowhere to copy to; pass a target file that has `copies`";
        return Err(Error::usage(message));
    }
    let named = |name: &String| CopySpec::find(&loaded.copies, name).map_err(no_such_copy);
    let wanted: Vec<&CopySpec> = match request.names {
        [] => loaded.copies.iter().collect(),
        names => names.iter().map(named).collect::<Result<_>>()?,
    };
    let known = loaded.logbook().ok().and_then(|logbook| logbook.read());
    let (records, standing) = known.map(|it| (it.copies, it.standing)).unwrap_or_default();
    let one = |copy| {
        let tended = tend(
            loaded,
            copy,
            &records,
            &standing,
            request.may_create,
            control,
        );
        control.check()?;
        loaded.note(|record| tended.record.clone().file_in(&mut record.copies));
        Ok(tended)
    };
    wanted.into_iter().map(one).collect()
}

pub(crate) fn tend(
    loaded: &HostTarget,
    copy: &CopySpec,
    records: &[CopyRecord],
    standing: &Standing,
    may_create: bool,
    control: &Control,
) -> Tended {
    let owner = &loaded.owner();
    let errand = Errand {
        copy,
        calendar: loaded.target.calendar(),
        owner,
        records,
        newest: standing.newest(),
        is_from_a_copy: loaded.settings.copy.is_some(),
        may_create,
        // Without its volumes, a copied target could not tell its points from the original's.
        may_forget: owner.is_at_home(),
    };
    let (source, copy) = (|| loaded.access(false), || loaded.access_to(copy));
    copies::tend(&errand, source, copy, control)
}
