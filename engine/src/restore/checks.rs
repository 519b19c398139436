//! Whether a point may go into this target at all, before any volume is looked at.

use savepoint_manifest::{Kind, Manifest, Problem, Target};

use super::legacy;
use super::request::Request;
use crate::points::Point;

pub fn check_point(target: &Target, point: &Point, request: &Request) -> Vec<Problem> {
    match point.pinned() {
        Some(manifest) => check_manifest(target, manifest, request),
        None => vec![
            point
                .problem
                .clone()
                .unwrap_or_else(|| legacy::warning(&point.snapshot)),
        ],
    }
}

pub fn check_manifest(target: &Target, manifest: &Manifest, request: &Request) -> Vec<Problem> {
    let mut problems = manifest.check_against(target, &request.accept);
    // With --only, a volume that is not named needs no destination.
    let is_named = |name: &str| {
        request
            .only
            .iter()
            .any(|item| item.split('/').next() == Some(name))
    };
    let all_named_exist = manifest
        .volumes
        .iter()
        .all(|record| !is_named(&record.name) || target.volume(&record.name).is_some());
    problems.retain(|problem| {
        problem.code != "missing-volume" || request.only.is_empty() || !all_named_exist
    });
    // A safety point holds only the volumes that were changed.
    problems
        .retain(|problem| problem.code != "volume-not-in-point" || manifest.kind != Kind::Safety);
    [manifest.check(), problems].concat()
}
