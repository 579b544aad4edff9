//! `-reducer aggregate`. A key such as `LongValueSum:apples` names a function and the key to print.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use mr_job::{Fatal, Result};
use mr_script::Filter;

use crate::separator::KeyEnd;

const FUNCTIONS: &str = "LongValueSum, LongValueMax, LongValueMin, DoubleValueSum, StringValueMax, \
                         StringValueMin, UniqValueCount or ValueHistogram";

/// Takes the sorted lines of the mappers, and prints one line for each key.
pub(crate) struct Aggregator {
    key_end: KeyEnd,
    output_separator: Vec<u8>,
    current: Option<AggregatedKey>,
}

struct AggregatedKey {
    /// The key, with the function's name.
    key: Vec<u8>,
    /// Where the part of the key that is printed starts.
    name_start: usize,
    total: Accumulator,
}

enum Accumulator {
    LongSum(i64),
    LongMax(i64),
    LongMin(i64),
    DoubleSum(f64),
    StringMax(Vec<u8>),
    StringMin(Option<Vec<u8>>),
    Unique(BTreeSet<Vec<u8>>),
    Histogram(BTreeMap<Vec<u8>, i64>),
}

impl Aggregator {
    pub(crate) fn new(key_end: KeyEnd, output_separator: Vec<u8>) -> Self {
        Self {
            key_end,
            output_separator,
            current: None,
        }
    }
}

impl Filter for Aggregator {
    fn push(&mut self, line: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let (key, value) = self.key_end.split(line);
        let refuse = |cause: String| {
            let line = String::from_utf8_lossy(&line[..line.len().min(200)]);
            Fatal(format!("`aggregate` cannot take {line:?}: {cause}"))
        };
        if self.current.as_ref().is_some_and(|group| group.key != key) {
            self.finish(out);
        }
        let group = match &mut self.current {
            Some(group) => group,
            None => self
                .current
                .insert(AggregatedKey::new(key).map_err(refuse)?),
        };
        Ok(group.total.add(value).map_err(refuse)?)
    }

    fn finish(&mut self, out: &mut Vec<u8>) {
        if let Some(group) = self.current.take() {
            out.extend_from_slice(&group.key[group.name_start..]);
            out.extend_from_slice(&self.output_separator);
            out.extend(group.total.report());
            out.push(b'\n');
        }
    }
}

impl AggregatedKey {
    fn new(key: &[u8]) -> Result<Self, String> {
        let unknown = || format!("a key must be FUNCTION:NAME, where FUNCTION is {FUNCTIONS}");
        let colon = memchr::memchr(b':', key).ok_or_else(unknown)?;
        let total = match &key[..colon].to_ascii_lowercase()[..] {
            b"longvaluesum" => Accumulator::LongSum(0),
            b"longvaluemax" => Accumulator::LongMax(i64::MIN),
            b"longvaluemin" => Accumulator::LongMin(i64::MAX),
            b"doublevaluesum" => Accumulator::DoubleSum(0.0),
            b"stringvaluemax" => Accumulator::StringMax(Vec::new()),
            b"stringvaluemin" => Accumulator::StringMin(None),
            b"uniqvaluecount" => Accumulator::Unique(BTreeSet::new()),
            b"valuehistogram" => Accumulator::Histogram(BTreeMap::new()),
            _ => return Err(unknown()),
        };
        Ok(Self {
            key: key.to_vec(),
            name_start: colon + 1,
            total,
        })
    }
}

impl Accumulator {
    fn add(&mut self, value: &[u8]) -> Result<(), String> {
        match self {
            Self::LongSum(sum) => add_number(sum, value)?,
            Self::LongMax(max) => *max = parse::<i64>(value)?.max(*max),
            Self::LongMin(min) => *min = parse::<i64>(value)?.min(*min),
            Self::DoubleSum(sum) => *sum += parse::<f64>(value.trim_ascii())?,
            Self::StringMax(max) => {
                if value > max.as_slice() {
                    value.clone_into(max);
                }
            }
            Self::StringMin(min) => {
                if min.as_deref().is_none_or(|min| value < min) {
                    *min = Some(value.to_vec());
                }
            }
            Self::Unique(values) => {
                values.insert(value.to_vec());
            }
            Self::Histogram(counts) => {
                let (value, count) = match memchr::memrchr(b'\t', value) {
                    Some(tab) => (&value[..tab], &value[tab + 1..]),
                    None => (value, &b"1"[..]),
                };
                add_number(counts.entry(value.to_vec()).or_default(), count)?;
            }
        }
        Ok(())
    }

    fn report(self) -> Vec<u8> {
        match self {
            Self::LongSum(number) | Self::LongMax(number) | Self::LongMin(number) => {
                number.to_string().into()
            }
            Self::DoubleSum(sum) => java_double(sum).into(),
            Self::StringMax(max) => max,
            Self::StringMin(min) => min.unwrap_or_default(),
            Self::Unique(values) => values.len().to_string().into(),
            Self::Histogram(counts) => describe_counts(counts.into_values().collect()).into(),
        }
    }
}

fn parse<T: FromStr>(value: &[u8]) -> Result<T, String> {
    let number = str::from_utf8(value)
        .ok()
        .and_then(|text| text.parse().ok());
    number.ok_or_else(|| "the value is not a number of the function's type".into())
}

fn add_number(sum: &mut i64, value: &[u8]) -> Result<(), String> {
    *sum = sum
        .checked_add(parse(value)?)
        .ok_or("the sum does not fit in 64 bits")?;
    Ok(())
}

/// How many counts there are, and their minimum, median, maximum, mean and standard deviation.
fn describe_counts(mut counts: Vec<i64>) -> String {
    counts.sort_unstable();
    let len = counts.len();
    let mean = counts.iter().map(|&count| count as f64).sum::<f64>() / len as f64;
    let squares: f64 = counts
        .iter()
        .map(|&count| (count as f64 - mean).powi(2))
        .sum();
    format!(
        "{len}\t{}\t{}\t{}\t{}\t{}",
        counts[0],
        counts[len / 2],
        counts[len - 1],
        java_double(mean),
        java_double((squares / len as f64).sqrt())
    )
}

/// A number as Java's `Double.toString` writes it.
fn java_double(number: f64) -> String {
    if number.is_infinite() {
        return number.to_string().replace("inf", "Infinity");
    }
    if number == 0.0 || number.is_nan() || (1e-3..1e7).contains(&number.abs()) {
        return format!("{number:?}");
    }
    let text = format!("{number:E}");
    if text.contains('.') {
        text
    } else {
        text.replace('E', ".0E")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn doubles_are_written_as_java_writes_them() {
        let numbers = [3.0, 0.001, 1e7, -1.25e-4, f64::NEG_INFINITY];
        assert_eq!(
            numbers.map(super::java_double),
            ["3.0", "0.001", "1.0E7", "-1.25E-4", "-Infinity"]
        );
    }
}
