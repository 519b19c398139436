//! From a player's name to the UUID that their files are named by.

use std::collections::BTreeSet;

use md5::{Digest, Md5};
use serde::Deserialize;
use uuid::{Builder, Uuid};

use crate::parts::contract::{World, text_of};

/// The first forgets a player after a month. The others do not, but have only some.
const LISTS: [&str; 4] = [
    "usercache.json",
    "whitelist.json",
    "ops.json",
    "banned-players.json",
];

#[derive(Deserialize)]
struct Listed {
    #[serde(default)]
    name: String,
    #[serde(default)]
    uuid: String,
}

/// The ids that `typed` may mean, the likelier ones first.
pub fn ids_of(typed: &str, worlds: [&dyn World; 2]) -> Vec<Vec<String>> {
    if let Ok(id) = Uuid::try_parse(typed) {
        return vec![vec![id.to_string()]];
    }
    let named = (worlds.into_iter().flat_map(listed_in))
        .filter(|player| player.name.eq_ignore_ascii_case(typed));
    let ids = named.filter_map(|player| Uuid::try_parse(&player.uuid).ok());
    let ids = BTreeSet::from_iter(ids.map(|id| id.to_string()));
    vec![Vec::from_iter(ids), vec![offline_id(typed)]]
}

/// The players in the lists at each volume's root, and one folder below it.
fn listed_in(world: &dyn World) -> Vec<Listed> {
    // The cache is volatile, and so not among the world's files. Their folders lead to it.
    let folders = (world.files().iter()).flat_map(|file| file.ancestors().skip(1));
    let tops =
        BTreeSet::from_iter(folders.filter(|folder| (1..=2).contains(&folder.iter().count())));
    let lists = (tops.into_iter()).flat_map(|top| LISTS.map(|list| top.join(list)));
    let texts = lists.filter_map(|list| text_of(world, &list));
    let players = texts.filter_map(|text| serde_json::from_str::<Vec<Listed>>(&text).ok());
    players.flatten().collect()
}

/// What a server with `online-mode=false` makes of a name.
fn offline_id(name: &str) -> String {
    let digest = Md5::digest(format!("OfflinePlayer:{name}"));
    Builder::from_md5_bytes(digest.into())
        .into_uuid()
        .to_string()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_offline_id_is_what_java_makes_of_the_name() {
        assert_eq!(
            super::offline_id("Notch"),
            "b50ad385-829d-3141-a216-7e7d7539ba7f"
        );
    }
}
