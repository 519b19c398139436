//! Where the dimensions lie, in the layouts of vanilla and Paper, before 26.1 and since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::regions::{InArea, differing};
use crate::anvil::{external_position, position, region_of_external};
use crate::parts::area::Area;
use crate::parts::choose::{Change, ChunkChange};
use crate::parts::contract::{Game, Map, Refusal, Splicer, World, text_of};

/// The blocks come first. Each has a region file of the same name.
const LAYERS: [&str; 3] = ["region", "entities", "poi"];
/// Up to this many regions are named even without a file, which the game may write as it stops.
const MOST_FORESEEN: i64 = 64;
/// Past this many files, the safety point holds the whole dimension.
const MOST_NAMED: usize = 5000;

pub struct Minecraft;

impl Game for Minecraft {
    fn name(&self) -> &'static str {
        "minecraft"
    }

    fn map_of(&self, file: &Path) -> Option<Map> {
        position(file.file_name()?.to_str()?, 0)?;
        let folder = file
            .parent()
            .filter(|layer| layer.ends_with(LAYERS[0]))?
            .parent()?;
        let parts = Vec::from_iter(folder.iter().filter_map(|part| part.to_str()));
        let below = parts.iter().rposition(|part| *part == "dimensions");
        let name = match (below.map(|at| &parts[at + 1..]), *parts.last()?) {
            (Some([space, name @ ..]), _) if !name.is_empty() => {
                format!("{space}:{}", name.join("/"))
            }
            (_, "DIM-1") => "the_nether".into(),
            (_, "DIM1") => "the_end".into(),
            (_, last)
                if last
                    .strip_prefix("DIM")
                    .is_some_and(|id| id.parse::<i32>().is_ok()) =>
            {
                last.into()
            }
            _ => "overworld".into(),
        };
        Some(Map {
            folder: folder.to_owned(),
            name: name.trim_start_matches("minecraft:").to_owned(),
        })
    }

    fn answers_to(&self, map: &Map, typed: Option<&str>) -> bool {
        let typed = typed
            .unwrap_or("overworld")
            .trim()
            .to_lowercase()
            .replace(' ', "_");
        let typed = typed.trim_start_matches("minecraft:");
        [typed, &format!("the_{typed}")].contains(&&*map.name.to_lowercase().replace(' ', "_"))
    }

    fn is_played(&self, world: &dyn World, map: &Map) -> bool {
        let is_named_beside = |folder: &Path| {
            let settings = text_of(world, &folder.with_file_name("server.properties"))?;
            let mut lines = settings.lines().filter_map(|line| line.split_once('='));
            let level = lines.rfind(|(key, _)| key.trim() == "level-name");
            let level = level.map_or("world", |(_, value)| value.trim());
            let ending = folder.file_name()?.to_str()?.strip_prefix(level)?;
            Some(["", "_nether", "_the_end"].contains(&ending))
        };
        map.folder
            .ancestors()
            .any(|folder| is_named_beside(folder) == Some(true))
    }

    /// The point may lack a dimension that nobody had entered yet, but not the world.
    fn admit(&self, map: &Map, then: &dyn World, _: &dyn World) -> Result<(), Refusal> {
        let is_its_world = |world: &Path| {
            let below = map.folder.strip_prefix(world).ok().and_then(Path::to_str);
            below.is_some_and(|it| it.starts_with("DIM") || it.starts_with("dimensions/"))
        };
        let is_of_it = |file: &PathBuf| {
            let world = file.parent().filter(|_| file.ends_with("level.dat"));
            file.starts_with(&map.folder) || world.is_some_and(is_its_world)
        };
        match then.files().iter().any(is_of_it) {
            true => Ok(()),
            false => Err(Refusal::new(
                format!(
                    "the point does not have the world of {}",
                    map.folder.display()
                ),
                "use a later point, or name another folder with --dimension",
            )),
        }
    }

    /// Names as few files as it can, since `undo` puts all of them back as they were.
    fn area(&self, area: Area, existing: &BTreeSet<&Path>) -> (Vec<String>, Box<dyn Splicer>) {
        let [xs, zs] = area
            .chunks()
            .map(|axis| axis.start() >> 5..=axis.end() >> 5);
        let is_near = |file: &&&Path| {
            let name = file
                .file_name()
                .and_then(|name| name.to_str())
                .unwrap_or_default();
            let at = position(name, 0).or(external_position(name));
            at.is_some_and(|(x, z)| xs.contains(&(x >> 5)) && zs.contains(&(z >> 5)))
                && LAYERS
                    .iter()
                    .any(|layer| file.parent() == Some(layer.as_ref()))
        };
        let near = existing.iter().filter(is_near);
        let mut globs = BTreeSet::from_iter(near.map(|file| file.to_string_lossy().into_owned()));
        let in_layers = |name: String| LAYERS.map(|layer| format!("{layer}/{name}"));
        if (xs.end() - xs.start() + 1) * (zs.end() - zs.start() + 1) <= MOST_FORESEEN {
            let names = xs.flat_map(|x| zs.clone().map(move |z| format!("r.{x}.{z}.mca")));
            globs.extend(names.flat_map(in_layers));
        }
        if globs.len() > MOST_NAMED {
            globs = in_layers("*.mc[ac]".into()).into();
        }
        (Vec::from_iter(globs), Box::new(InArea(area)))
    }

    fn changes(
        &self,
        map: &Map,
        worlds: [&dyn World; 2],
        _: &Path,
    ) -> Result<(Vec<ChunkChange>, Vec<[i32; 2]>), Refusal> {
        let (mut chunks, mut regions) = (BTreeMap::new(), BTreeSet::new());
        for layer in LAYERS {
            let path = map.folder.join(layer);
            let files = worlds.iter().flat_map(|world| world.files());
            let files = files.filter(|file| file.parent() == Some(&path));
            let names = files.filter_map(|file| file.file_name()?.to_str());
            let names = names.map(|name| region_of_external(name).unwrap_or(name.to_owned()));
            let [old, new] = worlds.map(|world| world.folder(&path));
            for name in BTreeSet::from_iter(names) {
                let Some((x, z)) = position(&name, 0) else {
                    continue;
                };
                regions.insert([(x >> 5) as i32, (z >> 5) as i32]);
                for ((x, z), change) in differing(&name, &*old, &*new)? {
                    // Entities that come or go do not make the chunk itself do so.
                    let change = if layer == LAYERS[0] {
                        change
                    } else {
                        Change::Modified
                    };
                    chunks.entry((x as i32, z as i32)).or_insert(change);
                }
            }
        }
        let chunks = chunks
            .into_iter()
            .map(|((x, z), change)| ChunkChange { x, z, change });
        Ok((chunks.collect(), Vec::from_iter(regions)))
    }
}
