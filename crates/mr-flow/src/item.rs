//! What an item needs in order to pass from one stage to the next.

use mr_job::Result;
use mr_job::engine::decode_value;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::lend::Lend;

/// A value that can be shuffled: any serde type that postcard can encode, so without `flatten`,
/// `untagged` or `serde_json::Value`. It may borrow, as `&str` does.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot pass from one stage of a flow to the next",
    note = "add `#[derive(serde::Serialize, serde::Deserialize)]` to it, or map it to a tuple of plain values first"
)]
pub trait Item<'a>: Serialize + Deserialize<'a> + 'a {}

#[diagnostic::do_not_recommend]
impl<'a, T: Serialize + Deserialize<'a> + 'a> Item<'a> for T {}

/// Decodes an item, and lends it to `borrower`.
#[inline(always)]
pub(crate) fn with_item<'a, T: Item<'a>>(
    bytes: &[u8],
    borrower: impl FnOnce(T) -> Result<()>,
) -> Result<()> {
    bytes.lend(
        #[inline(always)]
        |bytes| borrower(decode_value(bytes)?),
    )
}

/// An [`Item`] that borrows nothing, and so can wait in a table for the next value of its key.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the value of `reduce_by_key`",
    note = "add `#[derive(serde::Serialize, serde::Deserialize)]` to it, and let it own its data, with `String` in place of `&str`"
)]
pub trait OwnedItem: Serialize + DeserializeOwned + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + 'static> OwnedItem for T {}
