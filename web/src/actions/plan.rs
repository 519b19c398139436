//! What an order would do, for a person to confirm. Pure.

use savepoint_engine::error::Error;
use savepoint_engine::restore::{Course, Edit, Preview, Summary};
use savepoint_manifest::{Problem, Suspicion};
use savepoint_overview::fleet::{Place, Server};

use super::order::Order;

const SHOWN_EDITS: usize = 200;
const SAFETY: &str = "The present state is saved as a safety point first, so this can be undone.";

#[derive(Default)]
pub struct Plan {
    /// What will happen, in order.
    pub sentences: Vec<String>,
    pub volumes: Vec<Summary>,
    /// The first of the paths that change, each after a verb.
    pub edits: Vec<(&'static str, String)>,
    pub more_edits: usize,
    pub warnings: Vec<Problem>,
    pub obstacles: Vec<Problem>,
    /// Whether it has told that the server may be stopped.
    pub may_stop: bool,
    pub is_pointless: bool,
}

impl Plan {
    pub fn can_go_ahead(&self) -> bool {
        self.obstacles.is_empty() && !self.is_pointless
    }

    pub fn of_dry_run(
        Preview {
            proposal,
            obstacles,
        }: Preview,
    ) -> Self {
        let course: &[&str] = match proposal.course {
            Course::Unchanged => &["The files equal the point already. There is nothing to do."],
            _ if !obstacles.is_empty() => &[],
            Course::UnchangedSoFar => &[
                "Nothing differs now. The server will be asked to save, and is stopped only if something differs then.",
                SAFETY,
            ],
            Course::Restart => &[
                "The server is running. It will be stopped, and started again afterwards.",
                SAFETY,
            ],
            Course::WhileDown => &[SAFETY],
        };
        let part = proposal
            .part
            .iter()
            .map(|part| format!("Only this is restored: {part}."));
        let manifest = proposal.point.iter().filter_map(|point| point.pinned());
        let to_rebuild = manifest
            .flat_map(|manifest| &manifest.prerequisites)
            .map(|item| {
                format!(
                    "The point lacks {}. If that is missing: {}",
                    item.volume, item.action
                )
            });
        let edits = proposal
            .edits
            .iter()
            .filter_map(|(volume, edit)| match edit {
                Edit::Put(_) => Some(("write", volume, edit.path())),
                Edit::Remove(_) => Some(("remove", volume, edit.path())),
                Edit::SetMeta(..) => None,
            });
        let shown = edits.clone().take(SHOWN_EDITS);
        let shown =
            shown.map(|(verb, volume, path)| (verb, format!("{volume}/{}", path.display())));
        Self {
            sentences: part
                .chain(course.iter().map(ToString::to_string))
                .chain(to_rebuild)
                .collect(),
            edits: shown.collect(),
            more_edits: edits.count().saturating_sub(SHOWN_EDITS),
            may_stop: matches!(proposal.course, Course::Restart | Course::UnchangedSoFar),
            is_pointless: proposal.course == Course::Unchanged,
            volumes: proposal.volumes,
            warnings: proposal.warnings,
            obstacles,
        }
    }

    pub fn of_failure(error: Error) -> Self {
        let (mut obstacles, warnings): (Vec<_>, _) =
            error.problems.iter().cloned().partition(Problem::is_error);
        if obstacles.is_empty() {
            obstacles.push(Problem::error("failed", error.to_string(), ""));
        }
        Self {
            obstacles,
            warnings,
            ..Self::default()
        }
    }

    /// From what the last reading knows. That is all there is for a restore in a cluster.
    pub fn without_dry_run(order: &Order, server: &Server) -> Self {
        let point = order.point().and_then(|id| server.point(id));
        let sentences: &[&str] = match order {
            Order::Backup { .. } => &[
                "It takes one point, as the schedule would. The server is paused only as its target says.",
            ],
            Order::Keep { is_kept: true, .. } => {
                &["No retention will forget this point, until you stop keeping it."]
            }
            Order::Keep { .. } => {
                &["Retention may then forget this point, as soon as its next run."]
            }
            Order::Accept { .. } => &[
                "The point will count as good, and later backups are compared with it.",
                "Retention may then forget the points before it. Accept only a change that was intended: this cannot be taken back.",
            ],
            Order::Restore(_) => &[
                "In a cluster the page does not list the files that will change; savepoint restore --cluster --dry-run does. All that was written to them since this point is replaced.",
                "The Restore is validated first. If anything differs, the server's pod is stopped, and started again afterwards.",
                SAFETY,
            ],
        };
        let mut sentences = Vec::from_iter(sentences.iter().map(ToString::to_string));
        if let (Place::Cluster(target), Order::Backup { .. } | Order::Restore(_)) =
            (&server.place, order)
        {
            sentences.push(format!(
                "This creates a resource in the namespace {}.",
                target.namespace
            ));
        }
        let suspect = point
            .filter(|point| !point.suspect.is_empty())
            .map(|point| {
                let reasons = Suspicion::join(&point.suspect);
                Problem::warning("suspect", format!("the point is suspect: {reasons}"), "")
            });
        Self {
            sentences,
            warnings: Vec::from_iter(suspect),
            may_stop: true,
            ..Self::default()
        }
    }
}
