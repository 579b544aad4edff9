//! How a pair is laid out in shuffle data and in runs.
//!
//! A record is the key's length and the value's length in a byte each, the key, and the value in
//! postcard. If either is longer than 254, both bytes are 255 and two `u32` lengths follow them.

use postcard::ser_flavors::Flavor;
use serde::{Deserialize, Serialize};

use crate::Span;

const LONG: u8 = u8::MAX;

/// An encoded pair.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// The key, whose byte order is its order.
    pub key: Span<'a, [u8]>,
    /// The value, in postcard.
    pub value: &'a [u8],
    /// The whole record.
    pub bytes: &'a [u8],
}

impl<'a> Record<'a> {
    /// The record that `bytes` start with, if it is whole.
    #[inline(always)]
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (header, key, value) = match *bytes.first_chunk()? {
            [LONG, _] => {
                let [_, _, a, b, c, d, e, f, g, h] = *bytes.first_chunk()?;
                (10, u32::from_le_bytes([a, b, c, d]) as usize, u32::from_le_bytes([e, f, g, h]) as usize)
            }
            [key, value] => (2, key.into(), value.into()),
        };
        let whole = bytes.get(..header + key + value)?;
        Some(Self { key: Span::new(&bytes[header..], key), value: &whole[header + key..], bytes: whole })
    }
}

/// Appends a pair to `out`.
#[inline(always)]
pub fn push_record<V: Serialize + ?Sized>(
    out: &mut Vec<u8>,
    key: Span<'_, [u8]>,
    value: &V,
) -> postcard::Result<()> {
    let start = out.len();
    out.extend_from_slice(&[key.len() as u8, 0]);
    key.append_to(out);
    let value_start = out.len();
    push_value(out, value).inspect_err(|_| out.truncate(start))?;
    let value_len = out.len() - value_start;
    if key.len().max(value_len) >= LONG.into() {
        return widen_header(out, start, key.len(), value_len);
    }
    out[start + 1] = value_len as u8;
    Ok(())
}

#[cold]
fn widen_header(out: &mut Vec<u8>, start: usize, key: usize, value: usize) -> postcard::Result<()> {
    let (Ok(key), Ok(value)) = (i32::try_from(key), i32::try_from(value)) else {
        out.truncate(start);
        return Err(postcard::Error::SerializeBufferFull);
    };
    let ([a, b, c, d], [e, f, g, h]) = (key.to_le_bytes(), value.to_le_bytes());
    out.splice(start..start + 2, [LONG, LONG, a, b, c, d, e, f, g, h]);
    Ok(())
}

/// Appends a value in postcard.
#[inline(always)]
pub(crate) fn push_value<V: Serialize + ?Sized>(out: &mut Vec<u8>, value: &V) -> postcard::Result<()> {
    postcard::serialize_with_flavor(value, Append(out))
}

/// Decodes a record's value.
#[inline(always)]
pub fn decode_value<'a, V: Deserialize<'a>>(bytes: &'a [u8]) -> Result<V, crate::Fatal> {
    match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => Ok(value),
        _ => Err(undecodable::<V>()),
    }
}

#[cold]
pub(crate) fn undecodable<V: ?Sized>() -> crate::Fatal {
    crate::Fatal(format!(
        "a `{}` does not decode as it was encoded; postcard cannot read serde's `flatten`, `untagged`, \
         `tag` or `skip_serializing_if`",
        std::any::type_name::<V>()
    ))
}

struct Append<'a>(&'a mut Vec<u8>);

impl Flavor for Append<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        // Most calls bring a varint, for which a call of memcpy would be most of the cost.
        match *bytes {
            [a] => self.0.push(a),
            [a, b] => self.0.extend_from_slice(&[a, b]),
            [a, b, c] => self.0.extend_from_slice(&[a, b, c]),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #[test]
        fn pairs_read_back(pairs in vec((vec(any::<u8>(), 0..300), ".{0,130}"), 0..20)) {
            let mut bytes = Vec::new();
            for (key, value) in &pairs {
                push_record(&mut bytes, key[..].into(), value).unwrap();
            }
            let mut rest = &bytes[..];
            for (key, value) in &pairs {
                let record = Record::parse(rest).unwrap();
                prop_assert_eq!(&*record.key, &key[..]);
                prop_assert_eq!(decode_value::<&str>(record.value).unwrap(), value);
                prop_assert!(Record::parse(&rest[..record.bytes.len() - 1]).is_none());
                rest = &rest[record.bytes.len()..];
            }
            prop_assert!(rest.is_empty());
        }
    }
}
