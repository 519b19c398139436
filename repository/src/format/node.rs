//! One entry of a tree, and its JSON.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;

use super::quote::{quote, unquote, write_json_string};
use super::{Base64, nullable, time};
use crate::{Id, Time};

/// Set-user-id, set-group-id and sticky: the Unix bit, and the bit in Go's `FileMode`.
const SPECIAL_BITS: [(u32, u32); 3] = [(0o4000, 1 << 23), (0o2000, 1 << 22), (0o1000, 1 << 20)];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeKind {
    #[default]
    File,
    Dir,
    Symlink,
    Fifo,
    #[serde(rename = "dev")]
    BlockDevice,
    #[serde(rename = "chardev")]
    CharDevice,
    Socket,
    #[serde(other)]
    Other,
}

impl NodeKind {
    /// restic's name for the kind, and its bits in Go's `FileMode`.
    fn name_and_mode(self) -> (&'static str, u32) {
        match self {
            Self::File => ("file", 0),
            Self::Dir => ("dir", 1 << 31),
            Self::Symlink => ("symlink", 1 << 27),
            Self::Fifo => ("fifo", 1 << 25),
            Self::BlockDevice => ("dev", 1 << 26),
            Self::CharDevice => ("chardev", 1 << 26 | 1 << 21),
            Self::Socket => ("socket", 1 << 24),
            Self::Other => ("irregular", 1 << 19),
        }
    }
}

/// A file, folder or other entry. Owners are kept by number only.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// As stored, so possibly `..` or holding a slash. Check it before using it in a path.
    pub name: Vec<u8>,
    pub kind: NodeKind,
    /// Unix permission bits, within `0o7777`.
    pub mode: u32,
    /// Also written as the access time.
    pub mtime: Time,
    pub ctime: Time,
    pub uid: u32,
    pub gid: u32,
    pub inode: u64,
    /// The device that holds the entry. With `inode`, it identifies hard links.
    pub device_id: u64,
    pub size: u64,
    pub links: u64,
    pub link_target: Vec<u8>,
    /// Names and values. The format cannot hold a name that is not UTF-8.
    pub xattrs: Vec<(Vec<u8>, Vec<u8>)>,
    /// The device that a device node stands for.
    pub device: u64,
    pub content: Vec<Id>,
    pub subtree: Option<Id>,
}

impl Node {
    /// Appends the JSON that restic would write: the same order, omissions and escapes.
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let (kind, kind_bits) = self.kind.name_and_mode();
        let special = SPECIAL_BITS
            .iter()
            .filter(|(unix, _)| self.mode & unix != 0);
        let mode = special.fold(self.mode & 0o777 | kind_bits, |mode, (_, go)| mode | go);

        out.extend(b"{\"name\":");
        write_json_string(&quote(&self.name), out);
        write_json_string(kind.as_bytes(), field(out, "type"));
        unless_zero(out, "mode", mode.into());
        for (name, time) in [
            ("mtime", self.mtime),
            ("atime", self.mtime),
            ("ctime", self.ctime),
        ] {
            field(out, name).push(b'"');
            time.write(out);
            out.push(b'"');
        }
        number(out, "uid", self.uid.into());
        number(out, "gid", self.gid.into());
        unless_zero(out, "inode", self.inode);
        unless_zero(out, "device_id", self.device_id);
        unless_zero(out, "size", self.size);
        unless_zero(out, "links", self.links);
        if !self.link_target.is_empty() {
            write_json_string(&self.link_target, field(out, "linktarget"));
        }
        if str::from_utf8(&self.link_target).is_err() {
            write_base64(&self.link_target, field(out, "linktarget_raw"));
        }
        if !self.xattrs.is_empty() {
            write_list(&self.xattrs, field(out, "extended_attributes"), write_xattr);
        }
        unless_zero(out, "device", self.device);
        match self.kind {
            NodeKind::File => write_list(&self.content, field(out, "content"), write_id),
            _ => field(out, "content").extend(b"null"),
        }
        if let Some(subtree) = &self.subtree {
            write_id(subtree, field(out, "subtree"));
        }
        out.push(b'}');
    }
}

fn field<'a>(out: &'a mut Vec<u8>, name: &str) -> &'a mut Vec<u8> {
    out.extend_from_slice(b",\"");
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b"\":");
    out
}

fn number(out: &mut Vec<u8>, name: &str, value: u64) {
    field(out, name).extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn unless_zero(out: &mut Vec<u8>, name: &str, value: u64) {
    if value != 0 {
        number(out, name, value);
    }
}

fn write_list<T>(items: &[T], out: &mut Vec<u8>, write: fn(&T, &mut Vec<u8>)) {
    out.push(b'[');
    for (position, item) in items.iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(b']');
}

fn write_id(id: &Id, out: &mut Vec<u8>) {
    out.push(b'"');
    out.extend_from_slice(&id.hex());
    out.push(b'"');
}

fn write_base64(bytes: &[u8], out: &mut Vec<u8>) {
    write_json_string(STANDARD.encode(bytes).as_bytes(), out);
}

fn write_xattr((name, value): &(Vec<u8>, Vec<u8>), out: &mut Vec<u8>) {
    out.extend(b"{\"name\":");
    // Replaced beforehand, so that restic gets the same bytes when it encodes the tree again.
    write_json_string(String::from_utf8_lossy(name).as_bytes(), out);
    write_base64(value, field(out, "value"));
    out.push(b'}');
}

/// A [`Node`] that was read from JSON.
#[derive(Deserialize)]
#[serde(try_from = "StoredNode")]
pub(super) struct Decoded(pub Node);

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredNode {
    name: String,
    #[serde(rename = "type")]
    kind: Option<NodeKind>,
    mode: u32,
    #[serde(deserialize_with = "time::deserialize")]
    mtime: Time,
    #[serde(deserialize_with = "time::deserialize")]
    ctime: Time,
    uid: u32,
    gid: u32,
    inode: u64,
    device_id: u64,
    size: u64,
    links: u64,
    linktarget: String,
    linktarget_raw: Option<Base64>,
    #[serde(deserialize_with = "nullable")]
    extended_attributes: Vec<StoredXattr>,
    device: u64,
    #[serde(deserialize_with = "nullable")]
    content: Vec<Id>,
    subtree: Option<Id>,
}

#[derive(Deserialize)]
struct StoredXattr {
    name: String,
    #[serde(default)]
    value: Base64,
}

impl TryFrom<StoredNode> for Decoded {
    type Error = &'static str;

    fn try_from(mut node: StoredNode) -> Result<Self, Self::Error> {
        let special = SPECIAL_BITS.iter().filter(|(_, go)| node.mode & go != 0);
        let xattrs = node.extended_attributes.into_iter();
        // Most files have one chunk, and a growing list starts with room for four.
        node.content.shrink_to_fit();
        Ok(Self(Node {
            name: unquote(node.name).ok_or("a name has a malformed escape")?,
            kind: node.kind.unwrap_or(NodeKind::Other),
            mode: special.fold(node.mode & 0o777, |mode, (unix, _)| mode | unix),
            mtime: node.mtime,
            ctime: node.ctime,
            uid: node.uid,
            gid: node.gid,
            inode: node.inode,
            device_id: node.device_id,
            size: node.size,
            links: node.links,
            link_target: node
                .linktarget_raw
                .map_or(node.linktarget.into_bytes(), |raw| raw.0),
            xattrs: xattrs
                .map(|xattr| (xattr.name.into_bytes(), xattr.value.0))
                .collect(),
            device: node.device,
            content: node.content,
            subtree: node.subtree,
        }))
    }
}
