//! The entries of a folder that are not input unless the user names them.

use std::path::Path;

use crate::Result;
use crate::journal;
use crate::process_folder::is_scratch_name;
use crate::store::{Child, Store};

/// Whether a name is hidden by the rule that Hadoop and Spark follow: it starts with `.`, or it
/// starts with `_` and is not the name of a partition, such as `_day=1`.
pub(crate) fn is_hidden(child: &Child) -> bool {
    match child.name.as_encoded_bytes() {
        [b'.', ..] => true,
        [b'_', rest @ ..] => !rest.contains(&b'='),
        _ => false,
    }
}

/// The entries of `folder` apart from the journals and scratch folders of any run of `mr`.
pub(crate) fn without_own_files<'a>(
    store: &dyn Store,
    folder: &Path,
    children: &'a [Child],
) -> Result<impl Iterator<Item = &'a Child> + use<'a>> {
    let names = children.iter().filter_map(|child| child.name.to_str());
    let holds_journal = journal::is_in(store, folder, names)?;
    let is_own = move |name| is_scratch_name(name) || holds_journal && journal::is_own_name(name);
    Ok(children
        .iter()
        .filter(move |child| !child.name.to_str().is_some_and(is_own)))
}
