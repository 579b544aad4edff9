//! How Hadoop splits a line into key and value, sorts and partitions by the key, and joins them again.

use memchr::{memchr_iter, memmem};
use serde::{Deserialize, Serialize};

use super::key_spec::KeySpec;
use super::properties::{
    COMPARATOR, COMPARATOR_OPTIONS, KEY_SEPARATOR, OUTPUT_SEPARATOR, PARTITIONER,
    PARTITIONER_OPTIONS, Properties,
};
use crate::{Output, Result, RunError, Span};
use mr_script::{Format, Role};

/// The separator and key-field properties.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct TextFormat {
    map_output: Split,
    reduce_output: Split,
    /// What stands between key and value for a combiner or a reducer, and in the output.
    reduce_separator: Vec<u8>,
    output_separator: Vec<u8>,
    /// What stands between the fields that a [`KeySpec`] counts.
    key_separator: Vec<u8>,
    /// Empty for byte order.
    order: Vec<KeySpec>,
    /// Nothing for `HashPartitioner`.
    partition: Option<Vec<KeySpec>>,
    has_reducer: bool,
}

/// Where the key of a printed line ends.
#[derive(Default, Serialize, Deserialize)]
struct Split {
    separator: Vec<u8>,
    /// How many separators are within the key.
    inner: usize,
}

impl TextFormat {
    pub(super) fn new(properties: &Properties, has_reducer: bool) -> Result<Self, RunError> {
        let separator = |name: &str| match properties.text(name).unwrap_or("\t") {
            text if text.is_empty() || text.contains('\n') => Err(properties.refuse(name)),
            text => Ok(text.as_bytes().to_vec()),
        };
        let split = |side: &str| {
            let name = format!("stream.num.{side}.output.key.fields");
            let inner = properties.get(&name)?.unwrap_or(1usize).saturating_sub(1);
            Ok::<_, RunError>(Split {
                separator: separator(&format!("stream.{side}.output.field.separator"))?,
                inner,
            })
        };
        let specs = |name: &str| {
            KeySpec::parse_all(properties.text(name).unwrap_or_default())
                .ok_or_else(|| properties.refuse(name))
        };
        let order = match properties.class(COMPARATOR) {
            None | Some("Text$Comparator") => Vec::new(),
            Some("KeyFieldBasedComparator") => specs(COMPARATOR_OPTIONS)?,
            Some(_) => return Err(properties.refuse(COMPARATOR)),
        };
        let partition = match (
            properties.class(PARTITIONER),
            properties.get("num.key.fields.for.partition")?,
        ) {
            (None | Some("HashPartitioner"), _) => None,
            (Some("KeyFieldBasedPartitioner"), None) => Some(specs(PARTITIONER_OPTIONS)?),
            (Some("KeyFieldBasedPartitioner"), Some(0u32)) => Some(Vec::new()),
            (Some("KeyFieldBasedPartitioner"), Some(fields)) => {
                KeySpec::parse_all(&format!("-k1,{fields}"))
            }
            (Some(_), _) => return Err(properties.refuse(PARTITIONER)),
        };
        Ok(Self {
            map_output: split("map")?,
            reduce_output: split("reduce")?,
            reduce_separator: separator("stream.reduce.input.field.separator")?,
            output_separator: separator(OUTPUT_SEPARATOR)?,
            key_separator: separator(KEY_SEPARATOR)?,
            order,
            partition,
            has_reducer,
        })
    }

    /// The same number as in Hadoop, so that each key lands in the same file.
    fn reducer_of(&self, key: &[u8], reducers: u32) -> u32 {
        let step = |hash: i32, unit: i32| hash.wrapping_mul(31).wrapping_add(unit);
        let add = |hash: i32, bytes: &[u8]| {
            bytes
                .iter()
                .map(|&byte| i32::from(byte as i8))
                .fold(hash, step)
        };
        let hash = match self.partition.as_deref() {
            None => add(1, key),
            Some([]) => String::from_utf8_lossy(key)
                .encode_utf16()
                .map(i32::from)
                .fold(0, step),
            Some(specs) => specs
                .iter()
                .filter_map(|spec| spec.select(key, &self.key_separator))
                .fold(0, add),
        };
        (hash & i32::MAX) as u32 % reducers
    }
}

impl Format for TextFormat {
    const MAPS_EMPTY_FILES: bool = true;

    /// A sort key starts with its reducer's number, since the rest may not hold what that comes from.
    fn pairs(
        &self,
        from: Role,
        lines: &[u8],
        reducers: u32,
        mut take: impl FnMut(Span<'_, [u8]>, &[u8]),
    ) {
        // Hadoop reads a combiner as a reducer, but leaves its lines where the mapper's keys put them.
        let is_rejoined =
            from == Role::Combiner && self.map_output.separator != self.reduce_separator;
        let split = if is_rejoined {
            &self.reduce_output
        } else {
            &self.map_output
        };
        let separator = if self.has_reducer {
            &self.reduce_separator
        } else {
            &self.output_separator
        };
        let (mut sort_key, mut joined) = (Vec::new(), Vec::new());
        for line in crate::lines(lines) {
            let (key, value) = split.apply(&line);
            sort_key.clear();
            sort_key.extend((self.reducer_of(key, reducers) as u16).to_be_bytes());
            if self.order.is_empty() {
                sort_key.extend_from_slice(key);
            }
            self.order
                .iter()
                .for_each(|spec| spec.encode(key, &self.key_separator, &mut sort_key));
            joined.clear();
            [key, separator, value]
                .iter()
                .for_each(|part| joined.extend_from_slice(part));
            take(sort_key[..].into(), &joined);
        }
    }

    fn partition(&self, key: &[u8], _: u32) -> u32 {
        u16::from_be_bytes([key[0], key[1]]).into()
    }

    fn write(&self, from: Role, line: &[u8], out: &mut Output) -> Result<()> {
        let (key, value) = match from {
            Role::Mapper => self.map_output.apply(line),
            _ if self.has_reducer => self.reduce_output.apply(line),
            _ => return out.row(line),
        };
        [key, &self.output_separator]
            .iter()
            .try_for_each(|part| std::io::Write::write_all(out, part))?;
        out.row(value)
    }
}

impl Split {
    /// A line with too few separators is all key. To Hadoop, `\r\n` is a line end.
    fn apply<'l>(&self, line: &'l [u8]) -> (&'l [u8], &'l [u8]) {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let found = find_nth(line, &self.separator, self.inner);
        found.map_or((line, &[]), |at| {
            (&line[..at], &line[at + self.separator.len()..])
        })
    }
}

/// Where `text` has its separator with this index.
pub(super) fn find_nth(text: &[u8], separator: &[u8], index: usize) -> Option<usize> {
    match separator {
        &[byte] => memchr_iter(byte, text).nth(index),
        _ => memmem::find_iter(text, separator).nth(index),
    }
}
