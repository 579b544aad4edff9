//! Multipart uploads. A part is uploaded to its final key, which shows nothing until completed.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{mem, slice};

use object_store::multipart::{MultipartStore, PartId};
use object_store::{Attributes, PutMultipartOptions};

use super::S3;
use super::object::{Object, wait};
use super::runtime::Background;
use crate::error::Context;
use crate::part::Upload;
use crate::store::{Objects, PartSink, Readers};
use crate::{Destination, Result};

pub(super) const CHUNK_LEN: usize = 8 << 20;
/// S3 takes no more chunks than this for one object.
const MOST_CHUNKS: usize = 10_000;
/// This many chunks, or 62 GiB, have one length, as some stores demand of all but the last. Only
/// an object that would not fit otherwise gets larger ones.
const EQUAL_CHUNKS: usize = 8_000;
/// After those, the length doubles each so many chunks, which leaves room for 1 TiB.
const CHUNKS_PER_DOUBLING: usize = 250;

fn chunk_len(index: usize) -> usize {
    match index.checked_sub(EQUAL_CHUNKS) {
        None => CHUNK_LEN,
        Some(beyond) => CHUNK_LEN << (1 + beyond / CHUNKS_PER_DOUBLING),
    }
}

/// Fills one chunk while it sends the one before.
struct Uploader {
    object: Object,
    upload: Upload,
    chunk: Vec<u8>,
    chunks_started: usize,
    sending: Option<Background<PartId>>,
}

impl Uploader {
    fn start(object: Object, attributes: Attributes) -> Result<Self> {
        let options = PutMultipartOptions {
            attributes,
            ..PutMultipartOptions::default()
        };
        let id = wait(object.client.create_multipart_opts(&object.key, options))
            .context("create", &object.url())?;
        Ok(Self {
            object,
            upload: Upload {
                id,
                etags: Vec::new(),
            },
            chunk: Vec::new(),
            chunks_started: 0,
            sending: None,
        })
    }

    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            if self.chunk.len() == chunk_len(self.chunks_started) {
                self.send_chunk()?;
            }
            let full_len = chunk_len(self.chunks_started);
            let (now, later) = bytes.split_at(bytes.len().min(full_len - self.chunk.len()));
            // The first chunk grows with its data, since most of thousands of parts stay small.
            let capacity = match self.chunks_started {
                0 => (self.chunk.len() + now.len()).next_power_of_two(),
                _ => full_len,
            };
            self.chunk.reserve_exact(capacity - self.chunk.len());
            self.chunk.extend_from_slice(now);
            bytes = later;
        }
        Ok(())
    }

    fn send_chunk(&mut self) -> Result<()> {
        self.await_chunk()?;
        let index = self.chunks_started;
        if index == MOST_CHUNKS {
            return Err(ErrorKind::FileTooLarge.into()).context("write", &self.object.url());
        }
        let Object { client, key, .. } = self.object.clone();
        let id = self.upload.id.clone();
        let chunk = mem::take(&mut self.chunk);
        self.sending = Some(Background::start(async move {
            client.put_part(&key, &id, index, chunk.into()).await
        }));
        self.chunks_started += 1;
        Ok(())
    }

    fn await_chunk(&mut self) -> Result<()> {
        if let Some(sending) = self.sending.take() {
            let sent = wait(sending.result()).context("write", &self.object.url())?;
            self.upload.etags.push(sent.content_id);
        }
        Ok(())
    }

    /// Sends the last chunk. That is empty only if the object is, and an upload needs at least one.
    fn flush(&mut self) -> Result<()> {
        self.send_chunk()?;
        self.await_chunk()
    }

    fn abort(&mut self) -> Result<()> {
        self.sending = None;
        abort(&self.object, &self.upload.id)
    }
}

/// Stores an object that shows at once.
pub(super) fn put_in_chunks(object: Object, bytes: &[u8]) -> Result<()> {
    let mut uploader = Uploader::start(object.clone(), Attributes::new())?;
    let result = uploader.write(bytes).and_then(|()| {
        uploader.flush()?;
        let completed = wait(complete(object.clone(), &uploader.upload));
        // A completion that is repeated, because its answer was lost, finds no upload.
        if completed.is_err() && object.head()?.is_none() {
            return completed.context("create", &object.url());
        }
        Ok(())
    });
    if result.is_err() {
        let _ = uploader.abort();
    }
    result
}

/// Writes one part of a job's output.
pub(super) struct UploadWriter {
    uploader: Uploader,
    /// An object that names the upload, so that it can be aborted even if this process dies.
    marker: PathBuf,
    is_finished: bool,
}

impl UploadWriter {
    pub(super) fn create(
        destination: &Destination,
        attempt: u64,
        name: &str,
        attributes: Attributes,
    ) -> Result<Self> {
        let object = Object::at(&destination.folder.join(name))?;
        let writer = Self {
            uploader: Uploader::start(object, attributes)?,
            marker: destination.staged(attempt, name),
            is_finished: false,
        };
        let note = format!("{name}\n{}", writer.uploader.upload.id);
        S3.put_new(&writer.marker, note.as_bytes(), Readers::AnyoneInItsFolder)?;
        Ok(writer)
    }
}

impl PartSink for UploadWriter {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.uploader.write(bytes)
    }

    fn finish(&mut self) -> Result<Option<Upload>> {
        self.uploader.flush()?;
        self.is_finished = true;
        Ok(Some(self.uploader.upload.clone()))
    }
}

impl Drop for UploadWriter {
    fn drop(&mut self) {
        if !self.is_finished && self.uploader.abort().is_ok() {
            let _ = S3.delete(slice::from_ref(&self.marker));
        }
    }
}

/// Makes an upload the object.
pub(super) async fn complete(object: Object, upload: &Upload) -> object_store::Result<()> {
    let chunk = |etag: &String| PartId {
        content_id: etag.clone(),
    };
    let chunks = upload.etags.iter().map(chunk).collect();
    let Object { client, key, .. } = object;
    client.complete_multipart(&key, &upload.id, chunks).await?;
    Ok(())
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
        .if_found("abort the upload of", &object.url())?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_are_equal_up_to_62_gib_and_stay_within_what_s3_takes() {
        let lens: Vec<usize> = (0..MOST_CHUNKS).map(chunk_len).collect();
        let equal: usize = lens.iter().take_while(|&&len| len == lens[0]).sum();
        assert_eq!(equal >> 30, 62);
        assert!(lens.iter().all(|&len| len <= 5 << 30));
        assert!(lens.iter().sum::<usize>() >= 1 << 40);
    }
}
