//! Values as text, without the cost of `fmt`.

use std::fmt::Display;
use std::io::Write;

use mr_formats::{ColumnType, RowBuilder};

use crate::Span;

/// A value that [`Output::row`](crate::Output::row) can write: text, bytes or a number.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written as a cell of a line",
    note = "a cell is text, bytes, a number, `bool` or an `Option` of one; format any other value with `format!`"
)]
pub trait Cell {
    /// Appends the value as text.
    fn write(&self, out: &mut Vec<u8>);

    /// The type that this text has in a table, or `None` if the value is null.
    fn column_type(&self) -> Option<ColumnType> {
        Some(ColumnType::Text)
    }
}

/// One [`Cell`], or a tuple of up to six.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written as a line",
    note = "a line is text, a number, or a flat tuple of up to six of those",
    note = "for a struct or a nested value, derive `Serialize` and use `write_csv`, `write_json` or `Output::serialize`"
)]
pub trait Cells {
    /// Appends the cells with `separator` between them.
    fn write(&self, separator: u8, out: &mut Vec<u8>);

    /// Whether a table takes the cells one by one. If not, it splits their line at its tabs.
    #[doc(hidden)]
    const IS_ROW: bool = false;

    /// Gives the cells to a table.
    #[doc(hidden)]
    fn add_to(&self, _: &mut RowBuilder) {}
}

impl<T: Cell + ?Sized> Cell for &T {
    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        Cell::write(*self, out);
    }

    #[inline(always)]
    fn column_type(&self) -> Option<ColumnType> {
        (*self).column_type()
    }
}

/// `None` is null in a table, and empty in a line.
impl<T: Cell> Cell for Option<T> {
    fn write(&self, out: &mut Vec<u8>) {
        if let Some(cell) = self {
            Cell::write(cell, out);
        }
    }

    fn column_type(&self) -> Option<ColumnType> {
        self.as_ref()?.column_type()
    }
}

#[inline(always)]
fn write_integer(number: impl itoa::Integer + TryInto<i64>, out: &mut Vec<u8>) {
    match number.try_into() {
        Ok(number) => mr_formats::write_integer(number, out),
        Err(_) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
    }
}

fn write_displayed(value: impl Display, out: &mut Vec<u8>) {
    write!(out, "{value}").expect("a Vec takes any write");
}

macro_rules! cells {
    ($column_type:expr, |$cell:ident, $out:ident| $write:expr; $($type:ty),*) => {$(
        impl Cell for $type {
            #[inline]
            fn write(&self, $out: &mut Vec<u8>) {
                let $cell = self;
                $write;
            }

            #[inline]
            fn column_type(&self) -> Option<ColumnType> {
                Some($column_type)
            }
        }
    )*};
}
cells!(ColumnType::Text, |text, out| out.extend_from_slice(text[..].as_ref());
    str, String, [u8], Vec<u8>, Span<'_, str>, Span<'_, [u8]>);
cells!(ColumnType::Text, |text, out| write_displayed(text, out); char, std::fmt::Arguments<'_>);
cells!(ColumnType::Int, |number, out| write_integer(*number, out); u8, u16, u32, i8, i16, i32, i64);
cells!(ColumnType::Uint, |number, out| write_integer(*number, out); u64, usize);
cells!(ColumnType::WIDE_INT, |number, out| write_integer(*number, out); u128, i128);
cells!(ColumnType::Float, |number, out| write_displayed(number, out); f32);
cells!(ColumnType::Double, |number, out| write_displayed(number, out); f64);
cells!(ColumnType::Bool, |truth, out| write_displayed(truth, out); bool);

#[inline(always)]
fn add_cell(cell: &impl Cell, row: &mut RowBuilder) {
    match cell.column_type() {
        Some(column_type) => row.push(column_type, |text| Cell::write(cell, text)),
        None => row.push_null(),
    }
}

#[diagnostic::do_not_recommend]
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

            const IS_ROW: bool = true;

            fn add_to(&self, row: &mut RowBuilder) {
                add_cell(&self.0, row);
                $(add_cell(&self.$index, row);)*
            }
        }
    };
}
tuple!(B 1);
tuple!(B 1, C 2);
tuple!(B 1, C 2, D 3);
tuple!(B 1, C 2, D 3, E 4);
tuple!(B 1, C 2, D 3, E 4, F 5);
