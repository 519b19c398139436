//! A path in a journal: text where it can be. Reading refuses one that could leave the volume.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::disk::is_plain_name;

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Text(String),
    Bytes(Vec<u8>),
}

pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    let bytes = || Spelling::Bytes(path.as_os_str().as_bytes().into());
    path.to_str()
        .map_or_else(bytes, |text| Spelling::Text(text.into()))
        .serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    let bytes = match Spelling::deserialize(deserializer)? {
        Spelling::Text(text) => text.into_bytes(),
        Spelling::Bytes(bytes) => bytes,
    };
    if !bytes.is_empty() && !bytes.split(|byte| *byte == b'/').all(is_plain_name) {
        return Err(serde::de::Error::custom("a path leads out of the volume"));
    }
    Ok(OsString::from_vec(bytes).into())
}
