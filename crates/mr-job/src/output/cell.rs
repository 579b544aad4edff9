//! Values as text, without the cost of `fmt`.

use std::io::Write;

use crate::Span;

/// A value that [`Output::row`](crate::Output::row) can write: text, bytes or a number.
pub trait Cell {
    /// Appends the value as text.
    fn write(&self, out: &mut Vec<u8>);
}

/// One [`Cell`], or a tuple of up to six.
pub trait Cells {
    /// Appends the cells with `separator` between them.
    fn write(&self, separator: u8, out: &mut Vec<u8>);
}

impl<T: Cell + ?Sized> Cell for &T {
    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        Cell::write(*self, out);
    }
}

macro_rules! cells {
    (|$cell:ident, $out:ident| $write:expr; $($type:ty),*) => {$(
        impl Cell for $type {
            #[inline]
            fn write(&self, $out: &mut Vec<u8>) {
                let $cell = self;
                $write;
            }
        }
    )*};
}
cells!(|text, out| out.extend_from_slice(text[..].as_ref()); str, String, [u8], Vec<u8>, Span<'_, str>, Span<'_, [u8]>);
cells!(|n, out| out.extend_from_slice(itoa::Buffer::new().format(*n).as_bytes());
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128);
cells!(|value, out| write!(out, "{value}").expect("a Vec takes any write");
    f32, f64, bool, char, std::fmt::Arguments<'_>);

impl<T: Cell> Cells for T {
    #[inline(always)]
    fn write(&self, _: u8, out: &mut Vec<u8>) {
        Cell::write(self, out);
    }
}

macro_rules! tuple {
    ($($cell:ident $index:tt),*) => {
        impl<A: Cell, $($cell: Cell),*> Cells for (A, $($cell),*) {
            #[inline(always)]
            fn write(&self, separator: u8, out: &mut Vec<u8>) {
                Cell::write(&self.0, out);
                $(
                    out.push(separator);
                    Cell::write(&self.$index, out);
                )*
            }
        }
    };
}
tuple!(B 1);
tuple!(B 1, C 2);
tuple!(B 1, C 2, D 3);
tuple!(B 1, C 2, D 3, E 4);
tuple!(B 1, C 2, D 3, E 4, F 5);
