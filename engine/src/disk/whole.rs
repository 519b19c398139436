//! Replaces one of our own small files, so that a crash leaves the old content or the new.

use std::io::{self, Write};
use std::path::Path;

/// The content is durable on return. The name is only once the caller has synced `folder`.
pub fn write_whole(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    super::sync(draft.as_file())?;
    draft.persist(folder.join(name))?;
    Ok(())
}
