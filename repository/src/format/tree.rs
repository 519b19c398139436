//! Trees: the entries of one folder.

use serde::Deserialize;

use super::node::{Decoded, Node};
use crate::Result;

const OPENING: &[u8] = b"{\"nodes\":[";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tree {
    pub nodes: Vec<Node>,
}

impl Tree {
    /// Keeps the stored order, and does not judge the names.
    pub fn decode(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Stored {
            #[serde(deserialize_with = "super::nullable")]
            nodes: Vec<Decoded>,
        }
        let stored: Stored = super::from_json(json)?;
        Ok(Self {
            nodes: stored.nodes.into_iter().map(|node| node.0).collect(),
        })
    }

    /// The bytes that restic would write, with the nodes sorted by name.
    pub fn encode(&self) -> Vec<u8> {
        let mut nodes: Vec<_> = self.nodes.iter().collect();
        nodes.sort_by_key(|node| &node.name);
        let mut encoder = TreeEncoder::new();
        nodes.into_iter().for_each(|node| encoder.push(node));
        encoder.finish()
    }
}

/// Encodes a tree without holding its nodes.
pub struct TreeEncoder {
    json: Vec<u8>,
}

impl TreeEncoder {
    pub fn new() -> Self {
        Self {
            json: OPENING.to_vec(),
        }
    }

    /// restic requires the names to be distinct and in ascending byte order.
    pub fn push(&mut self, node: &Node) {
        if self.json.len() > OPENING.len() {
            self.json.push(b',');
        }
        node.write(&mut self.json);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.json.extend(b"]}\n");
        self.json
    }
}

impl Default for TreeEncoder {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz;

    use super::*;
    use crate::{Id, NodeKind, Time};

    fn sample() -> Tree {
        let file = Node {
            name: b"a\xff\\\"\n".into(),
            mode: 0o4755,
            mtime: Time {
                secs: -5,
                nanos: 10,
            },
            xattrs: vec![(b"user.a".into(), vec![0, 255]), (b"user.b".into(), vec![])],
            content: vec![Id::of(b"1"), Id::of(b"2")],
            ..Node::default()
        };
        let link = Node {
            name: "b\u{10ffff}".into(),
            kind: NodeKind::Symlink,
            link_target: vec![0xff],
            ..Node::default()
        };
        Tree {
            nodes: vec![file, link],
        }
    }

    #[test]
    fn a_tree_reads_back_as_it_was() {
        assert_eq!(Tree::decode(&sample().encode()).unwrap(), sample());
    }

    #[test]
    fn unknown_fields_and_kinds_are_tolerated_but_other_json_is_no_tree() {
        let tree = Tree::decode(br#"{"new":1,"nodes":[{"name":"a","type":"door","new":[]}]}"#);
        assert_eq!(tree.unwrap().nodes[0].kind, NodeKind::Other);
        assert_eq!(Tree::decode(br#"{"nodes":null}"#).unwrap(), Tree::default());
        assert!(Tree::decode(b"{}").is_err());
    }

    /// With its times, names, links and attributes.
    #[test]
    fn fuzz_a_tree_that_is_read_keeps_its_names_and_is_written_the_same_ever_after() {
        fuzz(&[sample().encode()], |json| {
            let Ok(mut tree) = Tree::decode(json) else {
                return;
            };
            tree.nodes.sort_by_key(|node| node.name.clone());
            let again = Tree::decode(&tree.encode()).unwrap();
            let names = |tree: &Tree| Vec::from_iter(tree.nodes.iter().map(|it| it.name.clone()));
            assert_eq!(names(&again), names(&tree));
            assert_eq!(Tree::decode(&again.encode()).unwrap(), again);
        });
    }

    #[test]
    fn a_changed_byte_gives_an_error_or_a_tree_that_encodes_again() {
        let json = sample().encode();
        for at in 0..json.len() {
            for byte in *b"\\\"9fU-\xff" {
                let mut changed = json.clone();
                changed[at] = byte;
                if let Ok(tree) = Tree::decode(&changed) {
                    assert_eq!(
                        Tree::decode(&tree.encode()).unwrap().nodes.len(),
                        tree.nodes.len()
                    );
                }
            }
        }
    }
}
