//! All that a target knows of repository locations: whether one is a path. The kinds of storage are
//! the business of the `repository` crate.

use std::path::Path;

/// The folder that a repository location names, if it is on this machine.
pub fn local_path(location: &str) -> Option<&Path> {
    match location.split_once(':') {
        Some(("local", path)) => Some(Path::new(path)),
        Some((scheme, _)) if !scheme.contains('/') => None,
        _ => Some(Path::new(location)),
    }
}
