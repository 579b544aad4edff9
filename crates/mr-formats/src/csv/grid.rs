//! A block of CSV or TSV that can be read column by column.

use crate::text::Span;

/// Rows of CSV or TSV that are UTF-8 and have one width, and whose fields are all slices of their text.
#[derive(Debug)]
pub struct Grid<'a> {
    pub(super) text: &'a [u8],
    /// Where each field starts, row after row, and where one more would.
    pub(super) starts: Vec<usize>,
    pub(super) width: usize,
    pub(super) has_quotes: bool,
    pub(super) has_returns: bool,
}

/// One column of a [`Grid`].
#[derive(Clone, Copy, Debug)]
pub struct GridColumn<'a> {
    text: &'a [u8],
    /// The grid's starts, from that of this column's first field on.
    starts: &'a [usize],
    width: usize,
    has_quotes: bool,
    /// Whether its fields may be followed by the `\r` of a line end.
    has_returns: bool,
}

/// One field of a [`Grid`].
#[derive(Clone, Copy, Debug)]
pub struct GridField<'a> {
    /// Its text, without its quotes.
    pub text: Span<'a, [u8]>,
    /// Whether it stands in quotes.
    pub is_quoted: bool,
}

impl Grid<'_> {
    /// How many rows it has.
    pub fn height(&self) -> usize {
        (self.starts.len() - 1) / self.width
    }

    /// The column with this index, counted from 0.
    pub fn column(&self, index: usize) -> Option<GridColumn<'_>> {
        if index >= self.width {
            return None;
        }
        Some(GridColumn {
            text: self.text,
            starts: self.starts.get(index..)?,
            width: self.width,
            has_quotes: self.has_quotes,
            has_returns: self.has_returns && index + 1 == self.width,
        })
    }
}

impl<'a> GridColumn<'a> {
    /// The field in this row, counted from 0.
    #[inline(always)]
    pub fn get(&self, row: usize) -> GridField<'a> {
        let place = row * self.width;
        let mut end = self.starts[place + 1] - 1;
        let start = self.starts[place];
        if self.has_returns && end > start && self.text[end - 1] == b'\r' {
            end -= 1;
        }
        if self.has_quotes && self.text[start] == b'"' {
            return GridField {
                text: Span::within(self.text, start + 1, end - 1),
                is_quoted: true,
            };
        }
        GridField {
            text: Span::within(self.text, start, end),
            is_quoted: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::csv::dialect::{Dialect, Quoting};
    use crate::csv::layout::Layout;

    const WIDTH: usize = 3;

    fn layout(quoting: Quoting) -> Layout {
        Layout {
            dialect: Dialect {
                delimiter: b',',
                quoting,
            },
            header: None,
            widths: WIDTH..=WIDTH,
            decimal_mark: b'.',
        }
    }

    fn quotings() -> impl Strategy<Value = Quoting> {
        prop_oneof![
            Just(Quoting::Doubled),
            Just(Quoting::Backslash),
            Just(Quoting::None),
            Just(Quoting::Optional { width: Some(WIDTH) }),
        ]
    }

    /// Rows that are nearly always regular.
    fn rows() -> impl Strategy<Value = String> {
        let field = || {
            prop_oneof![
                30 => "[aé ]{0,40}",
                10 => "\"[a,\r\n]{0,3}\"",
                1 => "[a\",\r\n\\\\\u{feff}]{0,4}",
            ]
        };
        let row = (field(), field(), field(), "\r?\n");
        let row = row.prop_map(|(a, b, c, end)| format!("{a},{b},{c}{end}"));
        proptest::collection::vec(row, 0..8).prop_map(|rows| rows.concat())
    }

    #[test]
    fn regular_rows_are_a_grid() {
        let text = "a,\"b,\n\",c\r\n,,\n".repeat(1000);
        let grid = layout(Quoting::Doubled).grid(text.as_bytes()).unwrap();
        assert_eq!(grid.height(), 2000);
        assert_eq!(grid.column(1).unwrap().get(1998).text.get(), b"b,\n");
        assert!(grid.column(WIDTH).is_none());
        for quoting in [
            Quoting::Backslash,
            Quoting::None,
            Quoting::Optional { width: None },
        ] {
            assert!(layout(quoting).grid(b"a,b,c\nd,e,f\n").is_some());
        }
    }

    proptest! {
        #[test]
        fn a_grid_has_the_fields_of_the_rows(text in rows(), quoting in quotings()) {
            let layout = layout(quoting);
            let Some(grid) = layout.grid(text.as_bytes()) else {
                return Ok(());
            };
            let mut height = 0;
            let visited = layout.for_each_row(text.as_bytes(), |_, row| {
                let row = row?;
                assert_eq!(row.width(), WIDTH);
                for column in 0..WIDTH {
                    let field = grid.column(column).unwrap().get(height);
                    assert_eq!(field.text.get(), row.get(column).unwrap().get());
                    assert_eq!(field.is_quoted, row.is_quoted(column));
                }
                height += 1;
                Ok(())
            });
            prop_assert!(visited.is_ok());
            prop_assert_eq!(height, grid.height());
        }
    }
}
