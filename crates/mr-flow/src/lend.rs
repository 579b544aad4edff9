//! Lends an item to a flow's steps for one call: the only `unsafe` code of this crate.
//!
//! An item borrows from a block that is gone moments later. But Rust cannot infer a closure whose
//! result borrows from its argument for any lifetime, as in `|line| line.trim()`. So all items of a
//! flow have one lifetime, `'a`, which is longer than the truth. That is sound, because nothing that
//! has this lifetime can be kept after the call in which it was lent:
//!
//! - A flow is built by a function that must work for every `'a`. So it cannot take `'a` for
//!   `'static`, and no static, thread or error can hold an item.
//! - Each closure that a flow takes is `'static`, so it has captured no place for an item.
//! - An operator that keeps items from one call to the next either encodes them, or demands that
//!   they are `'static`. The same goes for any state that it shows to a closure.
//! - An item may itself have a place for another, such as an `Rc<RefCell<_>>`. So an operator that passes
//!   on an earlier item may lend beside it only what outlives that item.
//!
//! Every operator in this crate must keep to the last three rules.

#![allow(unsafe_code)]

use std::mem::transmute;

use mr_job::{Input, Result, Row};

use crate::key::KeyReader;
use crate::ops::Group;

/// A type that borrows, and the same type with the lifetime `'a`.
pub(crate) trait Lend<'a>: Sized {
    type Lent;

    /// Calls `borrower` with this value. It must keep nothing that it gets.
    fn lend(self, borrower: impl FnOnce(Self::Lent) -> Result<()>) -> Result<()>;
}

macro_rules! lend {
    ($(impl<$($parameter:ident $(: $bound:lifetime)?)?> $short:ty => $lent:ty;)*) => {$(
        impl<'a, 's, $($parameter $(: $bound)?)?> Lend<'a> for $short {
            type Lent = $lent;

            #[inline(always)]
            fn lend(self, borrower: impl FnOnce($lent) -> Result<()>) -> Result<()> {
                // SAFETY: the types differ only in a lifetime. What the value borrows outlives this
                // call, and by the rules above nothing that is made from it does.
                borrower(unsafe { transmute::<$short, $lent>(self) })
            }
        }
    )*};
}

/// A value that owns all it has, and so offers no place in which to keep an item.
pub(crate) struct Shared<'s, T>(pub(crate) &'s T);

lend! {
    impl<> &'s [u8] => &'a [u8];
    impl<> [Option<&'s [u8]>; 2] => [Option<&'a [u8]>; 2];
    impl<> Input<'s> => Input<'a>;
    impl<> &'s Row<'s> => &'a Row<'a>;
    impl<> KeyReader<'s> => KeyReader<'a>;
    impl<V> Group<'s, V> => Group<'a, V>;
    impl<T: 'static> Shared<'s, T> => Shared<'a, T>;
}
