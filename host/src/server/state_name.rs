//! The name of a server's state folder, which no later version may change.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use savepoint_manifest::point_id;

/// The name, and the one that version 0.1 gave. That version hashed Rust's `{:?}`, which a new
/// compiler may spell differently. The two differ only for control and combining characters.
pub fn candidates(user: u32, server: &str, paths: &[PathBuf]) -> [String; 2] {
    let quoted_paths = paths.iter().map(|path| quoted(path.as_os_str().as_bytes()));
    let stable = format!(
        "({user}, {}, [{}])",
        quoted(server.as_bytes()),
        Vec::from_iter(quoted_paths).join(", ")
    );
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || *c == '-';
    let prefix: String = server.chars().filter(is_plain).take(64).collect();
    [stable, format!("{:?}", (user, server, paths))]
        .map(|text| format!("{prefix}-{:.12}", point_id(text.as_bytes())))
}

fn quoted(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += &chunk.valid().replace('\\', r"\\").replace('"', "\\\"");
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02X}")));
    }
    format!("\"{text}\"")
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;

    use super::*;

    #[test]
    fn the_name_is_the_one_that_the_first_release_wrote() {
        let paths = ["/srv/data/extra", "/srv/data/world"].map(PathBuf::from);
        assert_eq!(
            candidates(0, "survival", &paths),
            ["survival-efd71a907389"; 2]
        );
        let odd = OsStr::from_bytes(b"/srv/Bob's \"w\xc3\xb6rld\"\\\xff");
        let [stable, first_release] = candidates(1000, "Überleben 1", &[odd.into()]);
        assert_eq!(stable, first_release);
    }
}
