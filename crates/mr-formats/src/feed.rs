//! What a job wants of its input.

/// The piece of input that each call of a job's `map` gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Feed {
    /// One line, without its line end.
    #[default]
    Lines,
    /// One line that is not blank, for `Input::json`.
    JsonLines,
    /// Many whole lines, each ended by `\n` alone. This is the fastest way to read text.
    Blocks,
    /// Like `Blocks`, for another program that may read the lines as a table. A CSV file is cut
    /// into tasks between its rows, though one call may end at a line end within a row.
    Piped {
        /// Whether every task gets the first row of a file before its own part of that file.
        header: bool,
    },
    /// Many whole rows of a table, for `Input::rows`.
    Table {
        /// Whether the first row of each file names the columns.
        header: bool,
    },
    /// Many records that an earlier job wrote with `Output::record`, for `Input::records`.
    Records,
    /// One whole file, decompressed, or one member of a tar archive.
    Files,
    /// One whole file, byte for byte as it is stored.
    RawFiles,
}

/// All that decides how a job's input is read, apart from the user's options.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// The form of the input.
    pub feed: Feed,
    /// The names of the only columns that the job uses, or none if they are not known.
    pub columns: Vec<String>,
    /// Whether the job may find a record bad.
    pub rejects_records: bool,
    /// Whether the job maps text about as fast as that is decompressed.
    pub is_quick: bool,
}

impl From<Feed> for Needs {
    fn from(feed: Feed) -> Self {
        Self {
            feed,
            columns: Vec::new(),
            rejects_records: true,
            is_quick: false,
        }
    }
}
