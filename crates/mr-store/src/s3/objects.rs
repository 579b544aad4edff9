//! Small objects, created by conditional writes.

use std::future::ready;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{Attributes, ObjectStore, ObjectStoreExt, PutMode, PutOptions};

use super::S3;
use super::object::{Object, wait};
use super::upload::{self, CHUNK_LEN};
use crate::error::Context;
use crate::store::{Objects, Readers};
use crate::{Lock, Result};

impl Objects for S3 {
    fn make_folder(&self, folder: &Path) -> Result<PathBuf> {
        Ok(Object::at(folder)?.url())
    }

    fn lock(&self, _folder: &Path) -> Result<Lock> {
        Ok(Lock::NONE)
    }

    fn get(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let Object { client, key, .. } = Object::at(path)?;
        wait(async { client.get(&key).await?.bytes().await.map(Vec::from) }).if_found("read", path)
    }

    fn put_new(&self, path: &Path, bytes: &[u8], _readers: Readers) -> Result<bool> {
        put_new(path, bytes, Attributes::new())
    }

    fn put_blob(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        if bytes.len() <= CHUNK_LEN {
            return put_new(path, bytes, Attributes::new()).map(drop);
        }
        // In chunks, a fault repeats only one of them, and the blob is never copied whole.
        let object = Object::at(path)?;
        if object.head()?.is_none() {
            upload::put_in_chunks(object, bytes)?;
        }
        Ok(())
    }

    fn names(&self, folder: &Path, prefix: &str, after: &str) -> Result<Vec<String>> {
        let parent = Object::at(folder)?;
        let offset = Object::at(&folder.join(after))?;
        let objects = parent
            .client
            .list_with_offset(Some(&parent.key), &offset.key);
        // Listings are sorted, so whatever else the bucket holds costs one page at most.
        let names = objects
            .try_filter_map(|object| ready(Ok(parent.relative(&object.location).map(String::from))))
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
