//! Reads one file in memory, for the targets that try formats.

use std::sync::Arc;

use mr_formats::{
    BlockSource, Content, Feed, FileInfo, InMemory, InputSet, Reading, Rows, Slots, SplitReader,
    Splitting, plan,
};

pub fn one_file(name: &str, stored: Vec<u8>, feed: Feed) -> InputSet {
    let info = FileInfo {
        name: name.into(),
        tag: String::new(),
        len: stored.len() as u64,
    };
    InputSet {
        store: Arc::new(InMemory(vec![stored.into()])),
        files: vec![info].into(),
        reading: Reading::default(),
        needs: feed.into(),
    }
}

/// All that the splits hold, with a mark after each field and row. Any error gives `None`.
pub fn records(inputs: &InputSet, splitting: Splitting) -> Option<Vec<u8>> {
    let slots = Slots {
        count: 4,
        can_decode_first: false,
    };
    let mut found = Vec::new();
    for split in plan(inputs, 0..inputs.files.len(), splitting, slots).ok()? {
        let mut reader = SplitReader::new(inputs, &split);
        while reader.next_file().ok()?.is_some() {
            while let Some(block) = reader.next_block().ok()? {
                if let Content::Rows(rows) = block.content {
                    check_grid(rows, block.bytes);
                }
                match block.content {
                    Content::Rows(rows) => rows.for_each(block.bytes, |_, row| {
                        if let Ok(row) = row {
                            for column in 0..row.width() {
                                found.extend(row.get(column).unwrap().iter().chain(b"|"));
                            }
                        }
                        found.push(b'$');
                        Ok(())
                    }),
                    Content::Records(frame) => {
                        frame.for_each(block.bytes, |(_, text): (Option<u64>, &str)| {
                            found.extend(text.bytes());
                            Ok(())
                        })
                    }
                    _ => {
                        found.extend(block.bytes);
                        Ok(())
                    }
                }
                .ok()?;
            }
        }
    }
    Some(found)
}

/// Rows that can be read column by column must have the same fields that way.
fn check_grid(rows: Rows<'_>, bytes: &[u8]) {
    let Some(grid) = rows.grid(bytes) else {
        return;
    };
    let mut height = 0;
    let visited = rows.for_each(bytes, |_, row| {
        let row = row?;
        for column in 0..row.width() {
            let field = grid.column(column).unwrap().get(height);
            assert_eq!(field.text.get(), row.get(column).unwrap().get());
            assert_eq!(field.is_quoted, row.is_quoted(column));
        }
        height += 1;
        Ok(())
    });
    assert!(visited.is_ok());
    assert_eq!(height, grid.height());
}
