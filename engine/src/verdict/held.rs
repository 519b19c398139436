//! A volume of the point that is being judged.

use std::path::Path;

use savepoint_manifest::Volume;

use crate::tree::Entry;

pub struct Held<'a> {
    pub volume: &'a Volume,
    pub tree: &'a Entry,
    /// Where it was read, which absolute symlinks may name.
    pub root: Option<&'a Path>,
}
