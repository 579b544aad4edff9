//! From a URL to a client and a key.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{GetOptions, GetResult, ObjectMeta, ObjectStore};

use super::buckets::{self, NoClient};
use super::runtime::block_on;
use super::settings::Settings;
use crate::error::Context;
use crate::{Error, Result};

const LEADING_SLASH: &str = "a key that starts with `/` cannot be read; rename that object";

/// Waits for a request, and gives its error in the terms that local files report errors in.
pub(super) fn wait<T>(request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
    block_on(request).map_err(io_error)
}

fn io_error(error: object_store::Error) -> io::Error {
    use object_store::Error::*;
    let kind = match &error {
        NotFound { .. } => ErrorKind::NotFound,
        AlreadyExists { .. } => ErrorKind::AlreadyExists,
        PermissionDenied { .. } | Unauthenticated { .. } => ErrorKind::PermissionDenied,
        // object_store gives the status of a refused listing or upload only in its message.
        Generic { source, .. } if source.to_string().contains("403 Forbidden") => {
            ErrorKind::PermissionDenied
        }
        NotImplemented { .. } | NotSupported { .. } => ErrorKind::Unsupported,
        InvalidPath { .. } => ErrorKind::InvalidFilename,
        _ => ErrorKind::Other,
    };
    if kind == ErrorKind::PermissionDenied && Settings::load().is_ok_and(|it| !it.has_credentials) {
        let reason = "the bucket is not open to all, and no credentials are set; set AWS_PROFILE, \
                      or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_METADATA_ENDPOINT to \
                      use an instance's role";
        return io::Error::new(kind, reason);
    }
    io::Error::new(kind, error)
}

fn unusable(url: &Path, reason: impl ToString) -> Error {
    Error::Unsupported {
        path: url.into(),
        reason: reason.to_string(),
    }
}

/// The bucket and the key of a URL.
pub(super) fn split_url(url: &Path) -> Result<(&str, Key)> {
    let rest = url.to_str().and_then(|url| url.strip_prefix("s3://"));
    let rest = rest.ok_or_else(|| unusable(url, "it is not UTF-8"))?;
    let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
    if bucket.is_empty() || !bucket.bytes().all(is_allowed) {
        return Err(unusable(url, "it names no bucket; write s3://BUCKET/KEY"));
    }
    // object_store would drop the slash, and so name another object.
    if key.starts_with('/') {
        return Err(unusable(url, LEADING_SLASH));
    }
    let key = Key::parse(key).map_err(|error| unusable(url, error))?;
    Ok((bucket, key))
}

/// An object, or a prefix of objects.
#[derive(Clone)]
pub(super) struct Object {
    pub client: AmazonS3,
    pub key: Key,
    bucket: String,
}

impl Object {
    pub(super) fn at(url: &Path) -> Result<Self> {
        let (bucket, key) = split_url(url)?;
        let client = match buckets::client(bucket) {
            Ok(client) => client,
            Err(NoClient::BadSettings(reason)) => return Err(unusable(url, reason)),
            Err(NoClient::Unreachable(error)) => return Err(io_error(error)).context("reach", url),
        };
        Ok(Self {
            client,
            key,
            bucket: bucket.into(),
        })
    }

    pub(super) fn url(&self) -> PathBuf {
        format!("s3://{}/{}", self.bucket, self.key).into()
    }

    pub(super) fn is_bucket(&self) -> bool {
        self.key.as_ref().is_empty()
    }

    pub(super) fn head(&self) -> Result<Option<GetResult>> {
        let options = GetOptions::new().with_head(true);
        wait(self.client.get_opts(&self.key, options)).if_found("read", &self.url())
    }

    /// Whether any key lies below this prefix.
    pub(super) fn has_descendants(&self) -> Result<bool> {
        Ok(self.first_with_prefix(&self.prefix(""))?.is_some())
    }

    /// Fails if this is a bucket with a key that starts with a slash. A listing would show that
    /// key without the slash, as if it were another.
    pub(super) fn check_keys_are_readable(&self) -> Result<()> {
        if self.is_bucket()
            && let Some(key) = self.first_with_prefix("/")?
        {
            let url = format!("s3://{}//{key}", self.bucket);
            return Err(unusable(url.as_ref(), LEADING_SLASH));
        }
        Ok(())
    }

    /// Visits the objects at any depth below this prefix whose relative names start with
    /// `name_prefix`. It takes one request for each thousand of them.
    pub(super) fn for_each_descendant(
        &self,
        name_prefix: &str,
        mut visit: impl FnMut(&str, &ObjectMeta),
    ) -> Result<()> {
        let prefix = self.prefix(name_prefix);
        let mut options = PaginatedListOptions::default();
        loop {
            let request = self.client.list_paginated(Some(&prefix), options.clone());
            let page = wait(request).context("list", &self.url())?;
            for object in &page.result.objects {
                if let Some(name) = self.relative(&object.location) {
                    visit(name, object);
                }
            }
            options.page_token = page.page_token;
            if options.page_token.is_none() {
                return Ok(());
            }
        }
    }

    /// The rest of a key below this prefix. The marker that some tools make for a folder has none.
    pub(super) fn relative<'a>(&self, key: &'a Key) -> Option<&'a str> {
        let rest = key.as_ref().strip_prefix(self.key.as_ref())?;
        Some(rest.trim_start_matches('/')).filter(|rest| !rest.is_empty())
    }

    fn prefix(&self, name_prefix: &str) -> String {
        if self.is_bucket() {
            name_prefix.into()
        } else {
            format!("{}/{name_prefix}", self.key)
        }
    }

    fn first_with_prefix(&self, prefix: &str) -> Result<Option<Key>> {
        let mut options = PaginatedListOptions {
            max_keys: Some(1),
            ..PaginatedListOptions::default()
        };
        loop {
            let request = self.client.list_paginated(Some(prefix), options.clone());
            let mut page = wait(request).context("list", &self.url())?;
            // A page may be empty though more follow, as in a bucket with many delete markers.
            if !page.result.objects.is_empty() || page.page_token.is_none() {
                return Ok(page.result.objects.pop().map(|object| object.location));
            }
            options.page_token = page.page_token;
        }
    }
}
