//! Chooses the new files to parse. One without an earlier version can only give a note, so together
//! they get a budget. Small ones with telling names come first.

use savepoint_worlds::is_promising;

use super::changes::Changed;

/// For each volume, in bytes.
const BUDGET: u64 = 16 << 20;
/// Opening a file costs about as much as parsing this many bytes.
const LEAST_COST: u64 = 16 << 10;
/// The budget cannot reach more files than this. The rest, which may be millions, are not remembered.
const MOST_FILES: usize = (BUDGET / LEAST_COST) as usize;

#[derive(Default)]
pub struct NewFiles<'a> {
    promising: Vec<Changed<'a>>,
    others: Vec<Changed<'a>>,
    all_promising: usize,
}

impl<'a> NewFiles<'a> {
    pub fn add(&mut self, file: Changed<'a>) {
        let files = if is_promising(&file.name) {
            self.all_promising += 1;
            &mut self.promising
        } else {
            &mut self.others
        };
        files.push(file);
        if files.len() == 2 * MOST_FILES {
            keep_smallest(files);
        }
    }

    /// Those that the budget reaches, and how many with telling names it does not.
    pub fn within_budget(mut self) -> (Vec<Changed<'a>>, usize) {
        let mut left = BUDGET;
        for files in [&mut self.promising, &mut self.others] {
            keep_smallest(files);
            files.retain(|file| {
                let rest = left.checked_sub(file.size().max(LEAST_COST));
                rest.map(|rest| left = rest).is_some()
            });
        }
        let left_out = self.all_promising - self.promising.len();
        self.promising.append(&mut self.others);
        (self.promising, left_out)
    }
}

/// Ties go by path, so that the order in which threads find the files does not matter.
fn keep_smallest(files: &mut Vec<Changed>) {
    files.sort_by(|a, b| {
        let [a, b] = [a, b].map(|file| (file.size(), &file.folder.path, &file.name));
        a.cmp(&b)
    });
    files.truncate(MOST_FILES);
}
