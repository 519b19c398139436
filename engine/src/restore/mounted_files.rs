//! A file that is mounted singly into a volume, as compose files do with settings.
//!
//! A backup holds it. But no rename can replace it, and it belongs to a place outside the volume.

use savepoint_manifest::Problem;

use crate::capture::Source;
use crate::tree::Entry;

/// Takes those files out of `wanted`, with a warning for each.
pub fn leave_alone(live: &Source, wanted: &mut Entry) -> Vec<Problem> {
    let mut warnings = Vec::new();
    for mount in &live.mounts {
        let path = live.path.join(mount);
        let is_wanted = wanted.find(mount).is_some_and(|file| !file.stat.is_dir());
        if is_wanted && path.is_file() {
            wanted.detach(mount);
            warnings.push(Problem::warning(
                "mounted-file",
                format!("{} is a mounted file, so it is left as it is", path.display()),
                "for the point's copy, restore with --to, and copy it over the file that is mounted",
            ));
        }
    }
    warnings
}
