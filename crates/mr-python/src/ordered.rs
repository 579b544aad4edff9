//! Python values as bytes that are equal when the values are, and that sort as they do.
//!
//! No value's bytes start another's. Values that Python cannot compare sort by their tags.

use num_bigint::{BigInt, Sign};
use pyo3::exceptions::{PyRecursionError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::codec::{damaged, exact_int, take};

/// It ends a sequence, and so is below every tag.
const END: u8 = 0;
const NONE: u8 = 1;
const NUMBER: u8 = 2;
const TEXT: u8 = 3;
const BYTES: u8 = 4;
const TUPLE: u8 = 5;
const LIST: u8 = 6;
const OTHER: u8 = 7;

/// The head of a term that is zero. That of any other is further from it by its length in bytes.
const ZERO_TERM: u8 = 0x80;
/// A term of this many bytes or more has its length written out.
const LONG_TERM: usize = 0x70;
/// It stands for an infinite term, which ends a continued fraction.
const LAST_TERM: u8 = 0xff;
const MAX_DEPTH: usize = 100;

/// What a key is used for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeyPurpose {
    Grouping,
    Sorting,
}

/// Writes one key.
pub(crate) struct KeyWriter {
    pub(crate) bytes: Vec<u8>,
    /// Whether [`read`] gives the key back with all of its types, so that `True` does not become `1`.
    pub(crate) reads_back: bool,
    purpose: KeyPurpose,
    depth: usize,
}

impl KeyWriter {
    pub(crate) fn new(purpose: KeyPurpose) -> Self {
        Self {
            bytes: Vec::with_capacity(32),
            reads_back: true,
            purpose,
            depth: 0,
        }
    }

    pub(crate) fn write(&mut self, key: &Bound<'_, PyAny>) -> PyResult<()> {
        if let Some(number) = exact_int(key) {
            write_int(number, &mut self.bytes);
        } else if let Ok(text) = key.cast_exact::<PyString>() {
            self.write_text(text)?;
        } else if let Ok(tuple) = key.cast_exact::<PyTuple>() {
            self.write_sequence(TUPLE, tuple.iter())?;
        } else if key.is_none() {
            self.bytes.push(NONE);
        } else if let Ok(bytes) = key.cast_exact::<PyBytes>() {
            write_escaped(BYTES, bytes.as_bytes(), &mut self.bytes);
        } else {
            self.reads_back = false;
            self.write_rare(key)?;
        }
        Ok(())
    }

    fn write_rare(&mut self, key: &Bound<'_, PyAny>) -> PyResult<()> {
        if let Ok(number) = key.cast_exact::<PyFloat>() {
            return write_float(number.value(), &mut self.bytes);
        }
        if (key.is_exact_instance_of::<PyInt>() || key.is_exact_instance_of::<PyBool>())
            && let Ok(number) = key.extract::<u64>()
        {
            write_int(number, &mut self.bytes);
            return Ok(());
        }
        if let Ok(list) = key.cast_exact::<PyList>() {
            return self.write_sequence(LIST, list.iter());
        }
        if crate::codec::is_spilled(key)? {
            let values: Vec<_> = key.try_iter()?.collect::<PyResult<_>>()?;
            return self.write_sequence(LIST, values.into_iter());
        }

        let (kind, parts) = stand_in(key, self.purpose)?;
        match &kind[..] {
            "same" => self.write(&parts),
            "ratio" => {
                let (nearest, numerator, denominator) = parts.extract()?;
                write_ratio(nearest, numerator, denominator, &mut self.bytes);
                Ok(())
            }
            kind => {
                write_escaped(OTHER, kind.as_bytes(), &mut self.bytes);
                match self.purpose {
                    KeyPurpose::Grouping if parts.is_instance_of::<PyList>() => {
                        self.write_unordered(&parts)
                    }
                    _ => self.write(&parts),
                }
            }
        }
    }

    fn write_text(&mut self, text: &Bound<'_, PyString>) -> PyResult<()> {
        if let Ok(text) = text.to_str() {
            write_escaped(TEXT, text.as_bytes(), &mut self.bytes);
            return Ok(());
        }
        self.reads_back = false;
        let bytes = text.call_method1("encode", ("utf-8", "surrogatepass"))?;
        write_escaped(TEXT, bytes.cast::<PyBytes>()?.as_bytes(), &mut self.bytes);
        Ok(())
    }

    fn write_sequence<'py>(
        &mut self,
        tag: u8,
        parts: impl Iterator<Item = Bound<'py, PyAny>>,
    ) -> PyResult<()> {
        self.bytes.push(tag);
        for part in parts {
            self.write_part(&part)?;
        }
        self.bytes.push(END);
        Ok(())
    }

    /// Writes the members of a set or of a dict, whose order does not count.
    fn write_unordered(&mut self, members: &Bound<'_, PyAny>) -> PyResult<()> {
        let mut written = Vec::new();
        for member in members.try_iter()? {
            let start = self.bytes.len();
            self.write_part(&member?)?;
            written.push(self.bytes.split_off(start));
        }
        written.sort();
        self.bytes.extend(written.concat());
        self.bytes.push(END);
        Ok(())
    }

    fn write_part(&mut self, part: &Bound<'_, PyAny>) -> PyResult<()> {
        if self.depth == MAX_DEPTH {
            return Err(PyRecursionError::new_err(format!(
                "a key may be nested {MAX_DEPTH} deep at most"
            )));
        }
        self.depth += 1;
        self.write(part)?;
        self.depth -= 1;
        Ok(())
    }
}

/// The kind of a less usual key, and a plain key that stands for it.
pub(crate) fn stand_in<'py>(
    key: &Bound<'py, PyAny>,
    purpose: KeyPurpose,
) -> PyResult<(String, Bound<'py, PyAny>)> {
    static STAND_IN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let stand_in = STAND_IN.import(key.py(), "mr._keys", "stand_in")?;
    stand_in
        .call1((key, purpose == KeyPurpose::Sorting))?
        .extract()
}

/// Ends the bytes with 0, and so writes their own 0 and 1 as two bytes each.
fn write_escaped(tag: u8, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(tag);
    mr::FlowKey::write(&bytes, out);
}

// A number is the float that is nearest to it, and then the continued fraction of what that float is
// short of it. So numbers of all types compare exactly, and the usual ones are brief.

fn write_nearest(nearest: f64, out: &mut Vec<u8>) {
    // Adding zero takes the sign from a negative zero.
    let bits = (nearest + 0.0).to_bits();
    let sign = 1 << 63;
    out.push(NUMBER);
    out.extend_from_slice(&if bits & sign == 0 { bits | sign } else { !bits }.to_be_bytes());
}

pub(crate) fn write_int(number: impl Into<i128>, out: &mut Vec<u8>) {
    let number = number.into();
    if number.unsigned_abs() < 1 << f64::MANTISSA_DIGITS {
        write_nearest(number as i64 as f64, out);
        out.extend_from_slice(&[ZERO_TERM, !LAST_TERM]);
        return;
    }
    let nearest = number as f64;
    let rest = number - nearest as i128;
    write_nearest(nearest, out);
    write_term(rest < 0, &rest.unsigned_abs().to_be_bytes(), out);
    out.push(!LAST_TERM);
}

fn write_float(number: f64, out: &mut Vec<u8>) -> PyResult<()> {
    if number.is_nan() {
        return Err(PyValueError::new_err(
            "nan cannot be a key, since it is equal to nothing; replace it, as with None",
        ));
    }
    write_nearest(number, out);
    out.extend_from_slice(&[ZERO_TERM, !LAST_TERM]);
    Ok(())
}

/// A greater term makes the number greater in even places, and smaller in odd ones.
fn write_ratio(nearest: f64, mut numerator: BigInt, mut denominator: BigInt, out: &mut Vec<u8>) {
    write_nearest(nearest, out);
    let mut is_odd = false;
    loop {
        let start = out.len();
        let is_last = denominator.sign() == Sign::NoSign;
        if is_last {
            out.push(LAST_TERM);
        } else {
            let rest = (&numerator % &denominator + &denominator) % &denominator;
            let (sign, magnitude) = ((&numerator - &rest) / &denominator).to_bytes_be();
            write_term(sign == Sign::Minus, &magnitude, out);
            numerator = std::mem::replace(&mut denominator, rest);
        }
        if is_odd {
            invert(&mut out[start..]);
        }
        if is_last {
            return;
        }
        is_odd = !is_odd;
    }
}

fn write_term(is_negative: bool, magnitude: &[u8], out: &mut Vec<u8>) {
    let zeros = magnitude.iter().take_while(|&&byte| byte == 0).count();
    let magnitude = &magnitude[zeros..];
    let start = out.len();
    out.push(ZERO_TERM + magnitude.len().min(LONG_TERM) as u8);
    if magnitude.len() >= LONG_TERM {
        out.extend_from_slice(&(magnitude.len() as u64).to_be_bytes());
    }
    out.extend_from_slice(magnitude);
    if is_negative {
        invert(&mut out[start..]);
    }
}

fn invert(bytes: &mut [u8]) {
    for byte in bytes {
        *byte = !*byte;
    }
}

/// Reads a key that [reads back](KeyWriter::reads_back), and moves past it.
pub(crate) fn read<'py>(py: Python<'py>, bytes: &mut &[u8]) -> PyResult<Bound<'py, PyAny>> {
    Ok(match take(bytes, 1)?[0] {
        NONE => py.None().into_bound(py),
        NUMBER => read_number(py, bytes)?,
        TEXT => PyString::from_bytes(py, &read_escaped(bytes)?)?.into_any(),
        BYTES => PyBytes::new(py, &read_escaped(bytes)?).into_any(),
        TUPLE => {
            let mut parts = Vec::new();
            while bytes.first() != Some(&END) {
                parts.push(read(py, bytes)?);
            }
            take(bytes, 1)?;
            PyTuple::new(py, parts)?.into_any()
        }
        _ => return Err(damaged()),
    })
}

fn read_escaped(bytes: &mut &[u8]) -> PyResult<Vec<u8>> {
    let mut unescaped = Vec::new();
    mr::Field::read(&mut unescaped, bytes).ok_or_else(damaged)?;
    Ok(unescaped)
}

/// Any but an integer of 64 bits comes out only roughly, which will do for a message.
fn read_number<'py>(py: Python<'py>, bytes: &mut &[u8]) -> PyResult<Bound<'py, PyAny>> {
    let bits = u64::from_be_bytes(take(bytes, 8)?.try_into()?);
    let sign = 1 << 63;
    let nearest = f64::from_bits(if bits & sign != 0 { bits ^ sign } else { !bits });

    let head = take(bytes, 1)?[0];
    let mask = if head < ZERO_TERM { 0xff } else { 0 };
    let magnitude = take(bytes, usize::from((head ^ mask) - ZERO_TERM))?;
    let rest = magnitude
        .iter()
        .fold(0i64, |rest, byte| rest << 8 | i64::from(byte ^ mask));
    take(bytes, 1)?;
    let whole = (nearest as i128).saturating_add(if mask == 0 {
        rest.into()
    } else {
        -i128::from(rest)
    });
    Ok(match i64::try_from(whole) {
        Ok(whole) if nearest.fract() == 0.0 => PyInt::new(py, whole).into_any(),
        _ => PyFloat::new(py, nearest).into_any(),
    })
}
