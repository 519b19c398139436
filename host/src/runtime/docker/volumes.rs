//! Which of a container's mounts are the server's volumes, and what they are called.

use std::path::{Path, PathBuf};

use savepoint_manifest::{Problem, Profile, Role, VolumeSpec};
use serde::{Deserialize, Serialize};

use crate::files::numbered;

/// A mount, as this process can use it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Folder {
    pub mount_path: String,
    pub is_writable: bool,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    At(PathBuf),
    SingleFile,
    /// Holds the remedy.
    OutOfReach(String),
}

/// Completes the entries that were typed, and adds one for every other folder. `typed` has each
/// entry's real path. Returns what keeps a volume that would be captured from having one.
pub fn merge(
    volumes: &mut Vec<VolumeSpec>,
    typed: &[Option<PathBuf>],
    folders: &[Folder],
    profile: &Profile,
) -> Vec<Problem> {
    let required = (volumes.iter().zip(typed))
        .filter(|(volume, _)| volume.role.is_none_or(|role| role == Role::Required));
    let required = Vec::from_iter(required.filter_map(|(_, path)| path.clone()));
    let mut problems = Vec::new();
    for (position, folder) in folders.iter().enumerate() {
        let path = match &folder.place {
            Place::At(path) => Some(path),
            _ => None,
        };
        let name = name(folder, profile);
        let is_meant =
            |(volume, typed): (&VolumeSpec, &Option<PathBuf>)| match (&volume.mount_path, typed) {
                (Some(mounted), _) => Path::new(mounted) == Path::new(&folder.mount_path),
                (None, Some(typed)) if path.is_some() => path == Some(typed),
                (None, _) => volume.name == name,
            };
        let is_covered = |path: &PathBuf| {
            let is_same = |earlier: &Folder| earlier.place == folder.place && earlier.is_writable;
            required.iter().any(|typed| path.starts_with(typed))
                || folders[..position].iter().any(is_same)
        };
        let part = path.and_then(|path| required.iter().find(|typed| typed.starts_with(path)));
        let index = match volumes.iter().zip(typed).position(is_meant) {
            Some(index) => index,
            None if path.is_some_and(is_covered) => continue,
            None => {
                problems
                    .extend(part.map(|part| only_a_part(part, folder, &unused(&name, volumes))));
                volumes.push(added(folder, unused(&name, volumes), profile));
                volumes.len() - 1
            }
        };
        problems.extend(complete(&mut volumes[index], folder, profile));
    }
    let unmatched = (volumes.iter()).filter(|volume| {
        let is_found = |folder: &Folder| volume.mount_path.as_ref() == Some(&folder.mount_path);
        volume.path.is_none()
            && volume.role != Some(Role::Excluded)
            && !folders.iter().any(is_found)
    });
    problems.extend(unmatched.map(|volume| {
        let known = Vec::from_iter(folders.iter().map(|folder| folder.mount_path.as_str()));
        Problem::error(
            "no-path",
            format!("volume {} is none of the container's mounts", volume.name),
            format!(
                "give it a path, or one of [{}] as mountPath",
                known.join(", ")
            ),
        )
    }));
    problems
}

/// Whether the rest of the mount is meant to be captured is for the user to say.
fn only_a_part(part: &Path, folder: &Folder, name: &str) -> Problem {
    let mounted = &folder.mount_path;
    Problem::error(
        "part-of-a-mount",
        format!(
            "{} is only a part of the container's {mounted}",
            part.display()
        ),
        format!(
            "add the volume {{name: {name}, mountPath: {mounted}, role: required}}, or with role: excluded"
        ),
    )
}

/// A volume that is left out gets no path, so that servers which share it do not lock each other out.
fn complete(volume: &mut VolumeSpec, folder: &Folder, profile: &Profile) -> Option<Problem> {
    volume.mount_path = Some(folder.mount_path.clone());
    let by_profile = profile.classify(volume).and_then(|known| known.role);
    if volume.path.is_some() || volume.role.or(by_profile) == Some(Role::Excluded) {
        return None;
    }
    let remedy = match &folder.place {
        Place::At(path) => {
            volume.path = Some(path.clone());
            return None;
        }
        Place::SingleFile => "mount the folder that holds the file",
        Place::OutOfReach(remedy) => remedy,
    };
    let VolumeSpec { name, .. } = volume;
    let mounted = &folder.mount_path;
    Some(Problem::error(
        "no-path",
        format!("the container's {mounted} is not a folder that Savepoint can reach"),
        format!(
            "{remedy}, or add the volume {{name: {name}, mountPath: {mounted}, role: excluded}}"
        ),
    ))
}

fn added(folder: &Folder, name: String, profile: &Profile) -> VolumeSpec {
    let mut volume = VolumeSpec {
        name,
        mount_path: Some(folder.mount_path.clone()),
        ..VolumeSpec::default()
    };
    let reason = match folder.place {
        Place::SingleFile => Some("a single file is mounted here, and only folders are captured"),
        _ if folder.is_writable || profile.classify(&volume).is_some() => None,
        _ => Some("it is mounted read-only; name it under `volumes` to capture it"),
    };
    volume.role = reason.map(|_| Role::Excluded);
    volume.reason = reason.map(String::from);
    volume
}

/// The profile's name for it, or else its whole mount path, which no later mount can change.
fn name(folder: &Folder, profile: &Profile) -> String {
    let nameless = VolumeSpec {
        mount_path: Some(folder.mount_path.clone()),
        ..VolumeSpec::default()
    };
    if let Some(known) = profile.classify(&nameless) {
        return known.name.clone();
    }
    let name = folder.mount_path.trim_matches('/').replace('/', "-");
    // Under that name it would take on the role of another of the profile's volumes.
    match profile.volumes.iter().any(|known| known.name == name) {
        true => format!("{name}-mount"),
        false => name,
    }
}

fn unused(name: &str, volumes: &[VolumeSpec]) -> String {
    let is_free = |name: &String| volumes.iter().all(|volume| volume.name != *name);
    numbered(name).find(is_free).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use savepoint_manifest::TargetSpec;

    use super::*;

    /// Each volume as `NAME PATH ROLE`, and then each problem.
    fn merged(typed: &str, mounts: &[(&str, &str)]) -> Vec<String> {
        let folder = |(mounted, place): &(&str, &str)| Folder {
            mount_path: (*mounted).into(),
            is_writable: !place.ends_with(":ro"),
            place: match *place {
                "file" => Place::SingleFile,
                "away" => Place::OutOfReach("mount it".into()),
                path => Place::At(path.trim_end_matches(":ro").into()),
            },
        };
        let folders = Vec::from_iter(mounts.iter().map(folder));
        let text = format!("profile: valheim\nvolumes: [{typed}]");
        let mut spec = TargetSpec::parse(text.as_bytes()).unwrap();
        let profile = Profile::builtin("valheim").unwrap();
        let paths = Vec::from_iter(spec.volumes.iter().map(|volume| volume.path.clone()));
        let problems = merge(&mut spec.volumes, &paths, &folders, &profile);
        let volumes = spec.resolve(None).unwrap().volumes.into_iter().map(|v| {
            let path = v.path.unwrap_or("-".into());
            format!("{} {} {}", v.name, path.display(), v.role)
        });
        volumes
            .chain(problems.iter().map(|p| p.code.to_string()))
            .collect()
    }

    #[test]
    fn mounts_take_the_profiles_names_and_roles_and_no_writable_folder_is_left_out() {
        let mounts = [
            ("/config", "/a"),
            ("/etc/motd", "file"),
            ("/install", "/c"),
            ("/mods", "/d:ro"),
            ("/opt/valheim", "/b"),
            ("/twice", "/a"),
        ];
        let expected = [
            "world /a required",
            "etc-motd - excluded",
            "install-mount /c required",
            "mods - excluded",
            "install /b reconstructible",
        ];
        assert_eq!(merged("", &mounts), expected);
    }

    #[test]
    fn what_was_typed_describes_a_mount_and_never_drops_one() {
        let mounts = [("/config", "/a"), ("/mods", "/d:ro")];
        let typed = "{name: saves, path: /a/worlds}, {name: mods}";
        let expected = [
            "saves /a/worlds required",
            "mods /d required",
            "world /a required",
            "part-of-a-mount",
        ];
        assert_eq!(merged(typed, &mounts), expected);
        let typed = "{name: logs, path: /a/logs, role: excluded}";
        assert_eq!(
            merged(typed, &mounts[..1]),
            ["logs /a/logs excluded", "world /a required"]
        );
        let typed = "{name: all, mountPath: /config/}";
        assert_eq!(merged(typed, &mounts[..1]), ["all /a required"]);
    }

    #[test]
    fn a_volume_without_a_folder_is_a_problem_unless_it_is_excluded() {
        let away = [("/config", "away")];
        assert_eq!(merged("", &away), ["world - required", "no-path"]);
        let typed = "{name: world, role: excluded}, {name: typo}";
        let expected = ["world - excluded", "typo - required", "no-path"];
        assert_eq!(merged(typed, &away), expected);
    }
}
