//! Small objects, created by conditional writes.

use std::future::ready;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{Attributes, ObjectStore, ObjectStoreExt, PutMode, PutOptions};

use super::S3;
use super::client::{Object, wait};
use crate::error::Context;
use crate::store::Objects;
use crate::{Lock, Result};

impl Objects for S3 {
    fn make_folder(&self, folder: &Path) -> Result<PathBuf> {
        Ok(Object::at(folder)?.url())
    }

    fn lock(&self, _folder: &Path) -> Result<Lock> {
        Ok(Lock(None))
    }

    fn get(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let Object { client, key, .. } = Object::at(path)?;
        wait(async { client.get(&key).await?.bytes().await.map(Vec::from) }).if_found("read", path)
    }

    fn put_new(&self, path: &Path, bytes: &[u8]) -> Result<bool> {
        put_new(path, bytes, Attributes::new())
    }

    fn names(&self, folder: &Path, prefix: &str, after: &str) -> Result<Vec<String>> {
        let (parent, offset) = (Object::at(folder)?, Object::at(&folder.join(after))?);
        // Listings are sorted, so whatever else the bucket holds costs one page at most.
        let names = (parent
            .client
            .list_with_offset(Some(&parent.key), &offset.key))
        .try_filter_map(|object| ready(Ok(parent.relative(&object.location))))
        .try_take_while(|name| ready(Ok(name.starts_with(prefix) || name.as_str() < prefix)))
        .try_filter(|name| ready(name.starts_with(prefix) && !name.contains('/')));
        wait(names.try_collect()).context("list", folder)
    }

    fn delete(&self, paths: &[PathBuf]) -> Result<()> {
        let Some(first) = paths.first() else {
            return Ok(());
        };
        let keys = paths
            .iter()
            .map(|path| Ok(Object::at(path)?.key))
            .collect::<Result<Vec<_>>>()?;
        let deleted = Object::at(first)?
            .client
            .delete_stream(stream::iter(keys).map(Ok).boxed());
        wait(deleted.try_for_each(|_| ready(Ok(())))).context("delete", first)
    }
}

pub(super) fn put_new(path: &Path, bytes: &[u8], attributes: Attributes) -> Result<bool> {
    let Object { client, key, .. } = Object::at(path)?;
    let options = PutOptions {
        mode: PutMode::Create,
        attributes,
        ..PutOptions::default()
    };
    match wait(client.put_opts(&key, bytes.to_vec().into(), options)) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(false),
        other => other.map(|_| true).context("create", path),
    }
}
