//! What differs between `mr run stream` and Hadoop Streaming.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use mr_job::{Feed, Input, Output, Result, Span};

/// The part that a script plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It turns input into pairs.
    Mapper,
    /// It folds the pairs of one map task.
    Combiner,
    /// It turns sorted pairs into output.
    Reducer,
}

/// How scripts are fed, and how the lines that they print are sorted, partitioned and written.
pub trait LineFormat: Send + Sync + 'static {
    /// Whether the mapper runs even for a file without lines.
    const MAPS_EMPTY_FILES: bool = false;

    /// The pieces in which the input is read.
    fn feed(&self) -> Feed;

    /// Appends the mapper's lines for a piece of input to `out`. It gives false, and appends
    /// nothing, if the mapper gets the piece as it is.
    fn rewrite_input(&self, _input: Input<'_>, _out: &mut Vec<u8>) -> bool {
        false
    }

    /// Calls `take` for each of `lines`, with a sort key whose byte order is the line's order, and with
    /// the line that the next script gets. That line is left empty where it equals the sort key.
    fn pairs(
        &self,
        from: Role,
        lines: &[u8],
        reducers: u32,
        take: impl FnMut(Span<'_, [u8]>, &[u8]),
    );

    /// The reducer that gets a sort key.
    fn partition(&self, sort_key: &[u8], reducers: u32) -> u32;

    /// The start of a reducer's line that the script takes for its key.
    fn key<'l>(&self, line: &'l [u8]) -> &'l [u8];

    /// Whether `key`, which is another line's, is the key of `line` too.
    #[inline]
    fn has_key(&self, line: &[u8], key: &[u8]) -> bool {
        self.key(line) == key
    }

    /// What reduces the sorted lines in place of a script.
    fn builtin_reducer(&self) -> Option<Box<dyn Filter>> {
        None
    }

    /// Writes a line that the job's last script printed.
    fn write(&self, from: Role, line: &[u8], out: &mut Output) -> Result<()>;

    /// Writes whole lines that the reducer printed.
    fn write_reduced(&self, lines: &[u8], out: &mut Output) -> Result<()> {
        mr_job::lines(lines).try_for_each(|line| self.write(Role::Reducer, &line, out))
    }

    /// More variables for the scripts of a task that works in `folder`. The options' outrank them.
    fn environment(&self, _task: Role, _folder: &Path) -> BTreeMap<String, OsString> {
        BTreeMap::new()
    }

    /// Whether a script that has started succeeds however it ends.
    fn ignores_exit_status(&self) -> bool {
        false
    }
}

/// Code that turns lines into other lines, as a script would.
pub trait Filter {
    /// Takes one line without its end, and appends whole lines to `out`.
    fn push(&mut self, line: &[u8], out: &mut Vec<u8>) -> Result<()>;

    /// Appends the lines that it has held back.
    fn finish(&mut self, out: &mut Vec<u8>);
}
