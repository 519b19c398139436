//! Stores what the spool holds, once the server runs again.

use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::folder::{Item, Spool};
use crate::capture::read::Pass;
use crate::capture::sink::{Copied, Sink};
use crate::capture::source::Source;
use crate::control::Control;
use crate::error::Result;
use crate::tree::{Among, Data, Entry};

impl Spool {
    /// Gives every spooled file its blobs. Those that were left for later are read now.
    pub fn upload(&self, sources: &mut [Source], sink: &dyn Sink, control: &Control) -> Result<()> {
        let item = |file: &Entry| match file.data() {
            Some(Data::Spooled(number)) => Some((*number, self.item(*number)?)),
            _ => None,
        };
        for source in sources.iter_mut() {
            let is_left = |_: &Path, file: &Entry| matches!(item(file), Some((_, Item::Later)));
            Pass::under(control).each_unsettled_file(source, is_left, |opened| {
                sink.store_opened(opened, control)
            })?;
        }
        let mut files: Vec<(PathBuf, u64, Item, &mut Entry)> = Vec::new();
        for source in sources.iter_mut() {
            for (folder, group) in source
                .tree
                .files_mut(Among::Unsettled, &|_, file| item(file).is_some())
            {
                for file in group {
                    let path = source.path.join(&folder).join(&*file.name);
                    files.extend(item(file).map(|(number, item)| (path, number, item, file)));
                }
            }
        }
        let bytes = files.iter().map(|(.., file)| file.stat.size).sum();
        let _activity = control.progress().begin("storing the last changes", bytes);
        let (whole, others): (Vec<_>, Vec<_>) =
            (files.into_iter()).partition(|(_, _, item, _)| matches!(item, Item::Whole));
        let copies = whole.iter().map(|(_, number, _, file)| Copied {
            at: self.path(*number),
            name: file.name.clone(),
        });
        let stored = sink.store_copies(&Vec::from_iter(copies), control)?;
        for ((.., file), blobs) in whole.into_iter().zip(stored) {
            file.set_data(Data::Blobs(blobs), false);
        }
        let store = |(path, number, item, file): (PathBuf, u64, Item, &mut Entry)| {
            let blobs = match item {
                Item::Patch(patch) => patch.upload(&self.path(number), sink, control)?,
                Item::Open(open) => {
                    let reader = &mut open.as_ref().take(file.stat.size);
                    let (blobs, size) = sink.store_stream(reader, &path, control)?;
                    file.stat.size = size;
                    blobs
                }
                Item::Whole | Item::Later => return Ok(()),
            };
            file.set_data(Data::Blobs(blobs), false);
            Ok(())
        };
        others.into_par_iter().try_for_each(store)
    }
}
