//! A restore of one player or one area: which files that is about.

use jiff::{SignedDuration, Timestamp};
use savepoint_manifest::{Globs, Kind, Problem, Selection};
use savepoint_repository::Session;
use savepoint_worlds::parts::{self, Area, Piece, World};
use serde::{Deserialize, Serialize};

use super::goal::Goal;
use super::request::{Method, Request, Safety};
use super::rest::Rest;
use super::run::Run;
use crate::capture::{Source, bad_globs};
use crate::error::{Error, Result};
use crate::points::{self, Point};
use crate::tree::{Bytes, View};

/// What is restored, while the rest of the world stays as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    /// By name or id.
    Player(String),
    /// The chunks that it touches.
    Area {
        /// In blocks.
        area: Area,
        /// A name or a folder. Default: the usual one.
        dimension: Option<String>,
    },
}

impl Part {
    /// From the flags, or a resource's keys, of these names. `None` if neither is given.
    pub fn of(
        player: Option<String>,
        area: Option<Area>,
        dimension: Option<String>,
    ) -> Option<Self> {
        let area = area.map(|area| Self::Area { area, dimension });
        player.map(Self::Player).or(area)
    }

    /// With the player's id or the dimension's folder in place of what was typed, so that it means
    /// the same when `recover` runs the request again.
    pub(super) fn pinned(&self, piece: &Piece) -> Self {
        match self {
            Self::Player(_) => Self::Player(piece.exactly.clone()),
            Self::Area { area, .. } => Self::Area {
                area: *area,
                dimension: Some(piece.exactly.clone()),
            },
        }
    }
}

/// Looks for the part in the point that `goals` are of, and in the world as it is now.
pub fn find(
    run: Run,
    request: &Request,
    part: &Part,
    goals: &[Goal],
    problems: &mut Vec<Problem>,
) -> Result<Piece> {
    let (session, target) = (run.session()?, run.subject.target);
    let stored = |tree| (tree, Bytes::Stored(session));
    let mut trees = Vec::new();
    for goal in goals {
        trees.extend(
            goal.load(session, false)?
                .map(|tree| (goal.name.as_str(), tree)),
        );
    }
    let then = View::new(
        trees.iter().map(|(name, tree)| (*name, stored(tree))),
        target,
    );
    let base = base(session, request)?
        .map(|point| point.load(session))
        .transpose()?;
    let sources = Source::scan_all(target, &run.subject.protected, run.control)?;
    let live = sources
        .iter()
        .filter(|source| goals.iter().any(|goal| goal.name == source.volume.name));
    let now = match &base {
        Some(base) => View::new(
            base.iter()
                .map(|(name, tree)| (name.as_str(), stored(tree))),
            target,
        ),
        None => View::new(
            live.map(|one| (one.volume.name.as_str(), (&one.tree, Bytes::Live(&one.dir)))),
            target,
        ),
    };
    let piece = match part {
        Part::Player(typed) => parts::player(&then, &now, typed, target.player_data.as_ref())?,
        Part::Area { area, dimension } => parts::area(&then, &now, *area, dimension.as_deref())?,
    };
    problems.extend(check_coverage(&piece, goals, &then, &now)?);
    let lacks_safeguards = request.safety == Safety::Skip || request.method == Method::InPlace;
    if piece.splicer.is_some() && base.is_none() && lacks_safeguards {
        return Err(Error::refusal(
            "no-safety-point",
            format!(
                "{} shares its files with the rest of the world, which a crash could then lose",
                piece.words
            ),
            "drop --no-safety-point and --low-space, or restore whole files with --only",
        ));
    }
    Ok(piece)
}

/// Reports a file of the part that the point does not cover. It is left alone, and the user must
/// not take it for restored.
fn check_coverage(
    piece: &Piece,
    goals: &[Goal],
    then: &View,
    now: &View,
) -> Result<Option<Problem>> {
    let (mut uncovered, mut has_any) = (None, false);
    for goal in goals {
        let globs = piece.globs.iter().filter_map(|glob| {
            glob.strip_prefix(&goal.name)
                .filter(|rest| rest.starts_with('/'))
        });
        let globs = Globs::new(&Vec::from_iter(globs.map(String::from))).map_err(bad_globs)?;
        let covered = Selection::new(&goal.coverage).map_err(bad_globs)?;
        for file in then.files().iter().chain(now.files()) {
            match file.strip_prefix(&goal.name) {
                Ok(path) if !globs.matches(path, false) => {}
                Ok(path) if covered.scope(path, false).is_covered() => has_any = true,
                Ok(_) => uncovered = Some(file),
                Err(_) => {}
            }
        }
    }
    Ok(uncovered.map(|file| {
        let message = format!("the point does not cover {}", file.display());
        match has_any {
            true => Problem::warning("not-covered", message, "that stays as it is"),
            false => Problem::error("not-covered", message, "use a point that does"),
        }
    }))
}

/// Warns if `point` is the safety point of a partial restore and over two minutes old: restoring it
/// also undoes what was played in those files since.
pub fn late_undo(point: &Point) -> Option<Problem> {
    let manifest = point
        .pinned()
        .filter(|manifest| manifest.kind == Kind::Safety)?;
    let is_partial =
        (manifest.volumes.iter()).any(|volume| !volume.coverage.narrowed_to.is_empty());
    let is_late =
        Timestamp::now().duration_since(manifest.captured_at) > SignedDuration::from_mins(2);
    (is_partial && is_late).then(|| {
        Problem::warning(
            "whole-files",
            "this takes whole files back, with all that anybody has changed in them since that restore",
            format!("to keep that, restore {} with the same --area or --player", point.label()),
        )
    })
}

/// One volume of a first run's safety point.
pub fn rest(run: Run, request: &Request, volume: &str) -> Result<Option<Rest>> {
    let session = run.session()?;
    let Some(point) = base(session, request)? else {
        return Ok(None);
    };
    let (saved_at, tree) = (point.snapshot.time, point.load(session)?.remove(volume));
    Ok(tree.map(|tree| Rest { tree, saved_at }))
}

/// The safety point of a first run. It says what the live files were, before a crash changed them.
fn base(session: &Session, request: &Request) -> Result<Option<Point>> {
    let find = |label: &String| points::resolve(session, label, None);
    request.rest_from.as_ref().map(find).transpose()
}
