//! The operators on pairs of a key and a value.

use mr::Data;
use mr::Steps;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyTuple};
use serde::Deserialize;

use crate::codec::{self, EncodedItem};
use crate::function::Function;
use crate::key::PythonKey;
use crate::steps::convert;
use crate::total::{KnownFold, PythonTotal};
use crate::whole::Ranked;
use crate::{Item, Items, attempt};

/// A key's values are a list while their encoding is within this. More go to a file, in such pieces.
const PIECE_BYTES: usize = 512 << 10;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum JoinKind {
    Inner,
    Left,
    Full,
    Semi,
    Anti,
}

/// Calls `code` with the key and the value of a pair.
#[inline(always)]
fn with_pair<T>(item: &Item, code: impl FnOnce(&Item, &Item) -> PyResult<T>) -> PyResult<T> {
    let other;
    let pair = match item.cast_exact::<PyTuple>() {
        Ok(pair) if pair.len() == 2 => pair,
        _ => {
            other = other_pair(item)?;
            &other
        }
    };
    code(&*pair.get_borrowed_item(0)?, &*pair.get_borrowed_item(1)?)
}

#[inline(never)]
fn other_pair(item: &Item) -> PyResult<Bound<'static, PyTuple>> {
    let pair = match item.cast::<PyList>() {
        Ok(list) => Some(list.to_tuple()),
        Err(_) => item.cast::<PyTuple>().ok().cloned(),
    };
    pair.filter(|pair| pair.len() == 2).ok_or_else(|| {
        PyTypeError::new_err(
            "reduce_by_key, group_by_key and join take (key, value) pairs; make them with map",
        )
    })
}

/// A key, and a value that is followed by that key if its bytes do not give it back.
fn pack_pair<'a>(key: &Item, value: &Item) -> PyResult<(PythonKey<'a>, EncodedItem)> {
    let (flow_key, reads_back) = PythonKey::of(key)?;
    let mut packed = EncodedItem::of(value)?;
    if !reads_back {
        codec::encode(key, &mut packed.0)?;
    }
    Ok((flow_key, packed))
}

fn pack_pairs<'a>(pairs: Items<'a>) -> Data<'a, (PythonKey<'a>, EncodedItem)> {
    convert(pairs, |pair| with_pair(pair, pack_pair)).boxed()
}

fn pair(key: Item, value: Item) -> PyResult<Item> {
    Ok(PyTuple::new(key.py(), [key, value])?.into_any())
}

/// Makes each of a stage's first items.
pub(crate) fn restore<'a, T: 'a>(
    data: Data<'a, T, impl Steps<'a, Out = T>>,
    make: impl Fn(Python<'static>, T) -> PyResult<Item> + Send + Sync + 'static,
) -> Items<'a> {
    data.try_map(move |packed| make(attempt::python(), packed).map_err(attempt::fail))
        .boxed()
}

pub(crate) fn reduce_by_key(pairs: Items<'_>, function: Function, fold: KnownFold) -> Items<'_> {
    let totals = convert(
        pairs,
        #[inline(always)]
        |pair| {
            with_pair(
                pair,
                #[inline(always)]
                |key, value| {
                    let (flow_key, reads_back) = PythonKey::of(key)?;
                    let original = if reads_back {
                        None
                    } else {
                        Some(EncodedItem::of(key)?)
                    };
                    Ok((flow_key, PythonTotal::new(value, original)))
                },
            )
        },
    );
    let reduced = totals.reduce_by_key_sized(
        #[inline(always)]
        move |total, later| total.fold(later, fold, &function),
        PythonTotal::heap_bytes,
    );
    restore(reduced, |py, (key, total)| {
        pair(key.into_item(py, total.original_key())?, total.value(py))
    })
}

pub(crate) fn group_by_key(pairs: Items<'_>, order_by: Option<Function>) -> Items<'_> {
    let Some(order_by) = order_by else {
        return restore(pack_pairs(pairs).group_by_key(), |py, (key, values)| {
            gather(py, key, values)
        });
    };
    let ranked = pairs.try_flat_map(move |item| {
        let order_by = order_by.get(item.py())?;
        let ranked = with_pair(&item, |key, value| {
            let (key, packed) = pack_pair(key, value)?;
            Ok((key, Ranked::new(&order_by.call1((value,))?, packed)?))
        });
        attempt::unless_failed(ranked, &item)
    });
    restore(
        ranked.group_by_key_ordered(Ranked::rank),
        |py, (key, values)| gather(py, key, values.map(|ranked| ranked.item)),
    )
}

/// A key with its values: a list, or `mr.SpilledValues` if they are many.
fn gather(
    py: Python<'static>,
    key: PythonKey<'_>,
    mut values: impl Iterator<Item = EncodedItem>,
) -> PyResult<Item> {
    let mut piece = Vec::new();
    let mut count = 0;
    let Some(first) = values.next() else {
        return Err(codec::damaged());
    };
    let key = key.into_item(py, first.unpack_with_key(py)?.1)?;
    let mut spilled: Option<Item> = None;
    for value in std::iter::once(first).chain(values) {
        if piece.len() >= PIECE_BYTES {
            let file = match &spilled {
                Some(file) => file,
                None => spilled.insert(
                    py.import("mr._values")?
                        .call_method1("SpilledValues", (&attempt::context().task().folder,))?,
                ),
            };
            file.call_method1("_add", (PyBytes::new(py, &piece), count))?;
            piece.clear();
            count = 0;
        }
        codec::append_packed(&value, &mut piece);
        count += 1;
    }
    let Some(file) = spilled else {
        return pair(key, codec::decode_all(py, &piece)?.into_any());
    };
    file.call_method1("_add", (PyBytes::new(py, &piece), count))?;
    pair(key, file)
}

pub(crate) fn join<'a>(left: Items<'a>, right: Items<'a>, how: JoinKind) -> Items<'a> {
    let left = pack_pairs(left);
    let keys = |pairs| {
        convert(pairs, |pair| {
            with_pair(pair, |key, _| Ok(PythonKey::of(key)?.0))
        })
    };
    match how {
        JoinKind::Inner => restore(left.join(pack_pairs(right)), |py, (key, (left, right))| {
            matched(py, key, Some(left), Some(right))
        }),
        JoinKind::Left => restore(
            left.left_join(pack_pairs(right)),
            |py, (key, (left, right))| matched(py, key, Some(left), right),
        ),
        JoinKind::Full => restore(
            left.full_join(pack_pairs(right)),
            |py, (key, (left, right))| matched(py, key, left, right),
        ),
        JoinKind::Semi => restore(left.semi_join(keys(right)), |py, (key, value)| {
            unpack_pair(py, key, &value)
        }),
        JoinKind::Anti => restore(left.anti_join(keys(right)), |py, (key, value)| {
            unpack_pair(py, key, &value)
        }),
    }
}

fn unpack_pair(py: Python<'static>, key: PythonKey<'_>, value: &EncodedItem) -> PyResult<Item> {
    let (value, original) = value.unpack_with_key(py)?;
    pair(key.into_item(py, original)?, value)
}

/// `(key, (left, right))`, with the key as the left side has it, and `None` for a side that is missing.
fn matched(
    py: Python<'static>,
    key: PythonKey<'_>,
    left: Option<EncodedItem>,
    right: Option<EncodedItem>,
) -> PyResult<Item> {
    let left = left
        .as_ref()
        .map(|left| left.unpack_with_key(py))
        .transpose()?;
    let right = right
        .as_ref()
        .map(|right| right.unpack_with_key(py))
        .transpose()?;
    let original = left
        .as_ref()
        .or(right.as_ref())
        .map_or(&[][..], |(_, key)| key);
    let key = key.into_item(py, original)?;
    let values = [left, right].map(|side| side.map(|(value, _)| value));
    pair(key, PyTuple::new(py, values)?.into_any())
}
