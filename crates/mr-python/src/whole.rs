//! The operators on a whole set.

use std::cmp::Reverse;

use mr::Data;
use pyo3::prelude::*;
use pyo3::types::PyInt;
use serde::{Deserialize, Serialize};

use crate::codec::EncodedItem;
use crate::function::Function;
use crate::key::PythonKey;
use crate::ordered::{KeyPurpose, KeyWriter};
use crate::pairs::restore;
use crate::steps::convert;
use crate::{Item, Items, attempt};

/// An item with what it is sorted by, which a shuffle takes as its key.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ranked {
    #[serde(skip)]
    rank: Vec<u8>,
    pub(crate) item: EncodedItem,
}

impl Ranked {
    pub(crate) fn new(rank: &Item, item: EncodedItem) -> PyResult<Self> {
        let mut writer = KeyWriter::new(KeyPurpose::Sorting);
        writer.write(rank)?;
        Ok(Self {
            rank: writer.bytes,
            item,
        })
    }

    pub(crate) fn rank(&self) -> Vec<u8> {
        self.rank.clone()
    }
}

pub(crate) fn pack<'a>(items: Items<'a>) -> Data<'a, EncodedItem> {
    convert(items, EncodedItem::of).boxed()
}

pub(crate) fn unpack<'a>(packed: Data<'a, EncodedItem>) -> Items<'a> {
    restore(packed, |py, packed| packed.unpack(py))
}

fn rank<'a>(items: Items<'a>, key: Option<Function>) -> Data<'a, Ranked> {
    let step = move |item: Item| {
        let rank = match &key {
            Some(key) => key.get(item.py())?.call1((&item,)),
            None => Ok(item.clone()),
        };
        let ranked = rank.and_then(|rank| Ranked::new(&rank, EncodedItem::of(&item)?));
        attempt::unless_failed(ranked, &item)
    };
    items.try_flat_map(step).boxed()
}

pub(crate) fn sort_by(items: Items<'_>, key: Option<Function>, reverse: bool) -> Items<'_> {
    let ranked = rank(items, key);
    let sorted = if reverse {
        ranked.sort_by(|ranked| Reverse(ranked.rank()))
    } else {
        ranked.sort_by(Ranked::rank)
    };
    restore(sorted, |py, ranked| ranked.item.unpack(py))
}

pub(crate) fn top(items: Items<'_>, count: usize, key: Option<Function>) -> Items<'_> {
    restore(rank(items, key).top(count, Ranked::rank), |py, ranked| {
        ranked.item.unpack(py)
    })
}

/// Of equal items, such as `1` and `1.0`, the first is kept.
pub(crate) fn distinct(items: Items<'_>) -> Items<'_> {
    let pairs = convert(items, |item| {
        let (key, reads_back) = PythonKey::of(item)?;
        let original = if reads_back {
            EncodedItem(Vec::new())
        } else {
            EncodedItem::of(item)?
        };
        Ok((key, original))
    });
    let firsts = pairs.reduce_by_key_sized(|_, _| {}, |original| original.0.capacity());
    restore(firsts.named("distinct"), |py, (key, original)| {
        key.into_item(py, &original.0)
    })
}

pub(crate) fn count(items: Items<'_>) -> Items<'_> {
    restore(items.count(), |py, count| {
        Ok(PyInt::new(py, count).into_any())
    })
}
