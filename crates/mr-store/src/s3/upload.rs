//! Writes one part as a multipart upload to its final key, which shows nothing until completed.

use std::mem;
use std::path::{Path, PathBuf};

use object_store::multipart::{MultipartStore, PartId};
use object_store::{Attributes, PutMultipartOptions};

use super::S3;
use super::client::{Object, Request, wait};
use crate::error::Context;
use crate::part::Upload;
use crate::store::{Objects, Sink};
use crate::{Destination, Result};

pub(super) struct Writer {
    object: Object,
    /// Names the upload, so that it can be aborted even if this process dies.
    marker: PathBuf,
    upload: Upload,
    chunk: Vec<u8>,
    sending: Option<Request<PartId>>,
    finished: bool,
}

impl Writer {
    pub(super) fn create(
        destination: &Destination,
        attempt: u64,
        name: &str,
        attributes: Attributes,
    ) -> Result<Self> {
        let object = Object::at(&destination.folder.join(name))?;
        let options = PutMultipartOptions {
            attributes,
            ..PutMultipartOptions::default()
        };
        let id = wait(object.client.create_multipart_opts(&object.key, options))
            .context("create", &object.url())?;
        let note = format!("{name}\n{id}");
        let upload = Upload {
            id,
            etags: Vec::new(),
        };
        let marker = destination.staged(attempt, name);
        let writer = Self {
            object,
            marker,
            upload,
            chunk: Vec::new(),
            sending: None,
            finished: false,
        };
        S3.put_new(&writer.marker, note.as_bytes())?;
        Ok(writer)
    }

    /// An upload has at most 10,000 chunks, so they grow.
    fn chunk_size(&self) -> usize {
        (8 << 20) << ((self.upload.etags.len() + usize::from(self.sending.is_some())) / 1000)
    }

    fn send_chunk(&mut self) -> Result<()> {
        self.await_chunk()?;
        let Object { client, key, .. } = self.object.clone();
        let (id, index, chunk) = (
            self.upload.id.clone(),
            self.upload.etags.len(),
            mem::take(&mut self.chunk),
        );
        self.sending = Some(Request::start(async move {
            client.put_part(&key, &id, index, chunk.into()).await
        }));
        Ok(())
    }

    fn await_chunk(&mut self) -> Result<()> {
        if let Some(request) = self.sending.take() {
            self.upload.etags.push(
                request
                    .wait()
                    .context("write", &self.object.url())?
                    .content_id,
            );
        }
        Ok(())
    }
}

impl Sink for Writer {
    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            if self.chunk.len() == self.chunk_size() {
                self.send_chunk()?;
            }
            let room = self.chunk_size() - self.chunk.len();
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            self.chunk.reserve_exact(room);
            self.chunk.extend_from_slice(now);
            bytes = later;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<Option<Upload>> {
        // The last chunk is empty only if the part is, and an upload needs at least one.
        self.send_chunk()?;
        self.await_chunk()?;
        self.finished = true;
        Ok(Some(self.upload.clone()))
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.sending = None;
        if !self.finished && abort(&self.object, &self.upload.id).is_ok() {
            let _ = S3.delete(std::slice::from_ref(&self.marker));
        }
    }
}

/// Aborts the upload that a marker names.
pub(super) fn abort_marked(folder: &Path, marker: &Path) -> Result<()> {
    let note = S3.get(marker)?.unwrap_or_default();
    match String::from_utf8_lossy(&note).split_once('\n') {
        Some((name, id)) => abort(&Object::at(&folder.join(name))?, &id.into()),
        None => Ok(()),
    }
}

fn abort(object: &Object, id: &String) -> Result<()> {
    wait(object.client.abort_multipart(&object.key, id))
        .if_found("abort the upload of", &object.url())
        .map(drop)
}
