//! Joins a task to the readers of `mr-formats`.

mod skip_list;
mod source;
mod store;

pub(crate) use source::TaskSource;
pub(crate) use store::input_set;
