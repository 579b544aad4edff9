//! From a URL to a client and a key, and from async calls to blocking ones.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Setting};
use object_store::path::Path as Key;
use object_store::{GetOptions, GetResult, ObjectMeta, ObjectStore, RetryConfig};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

use crate::error::Context;
use crate::{Error, Result};

/// The store's own, so that transfers never compete with a caller's heartbeats.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread()
        .worker_threads(2)
        .thread_name("mr-s3")
        .enable_all()
        .build();
    runtime.expect("the system should be able to start two threads")
});

/// Waits for a request, in the terms that local files report errors in.
pub(super) fn wait<T>(request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
    RUNTIME.block_on(request).map_err(|error| {
        use object_store::Error::*;
        let kind = match error {
            NotFound { .. } => ErrorKind::NotFound,
            AlreadyExists { .. } => ErrorKind::AlreadyExists,
            PermissionDenied { .. } | Unauthenticated { .. } => ErrorKind::PermissionDenied,
            NotImplemented { .. } | NotSupported { .. } => ErrorKind::Unsupported,
            InvalidPath { .. } => ErrorKind::InvalidFilename,
            _ => ErrorKind::Other,
        };
        io::Error::new(kind, error)
    })
}

/// A request that runs while its caller works. Dropping it cancels it.
pub(super) struct Request<T>(JoinHandle<object_store::Result<T>>);

impl<T: Send + 'static> Request<T> {
    pub(super) fn start(
        request: impl Future<Output = object_store::Result<T>> + Send + 'static,
    ) -> Self {
        Self(RUNTIME.spawn(request))
    }

    pub(super) fn wait(mut self) -> io::Result<T> {
        wait(async { (&mut self.0).await? })
    }
}

impl<T> Drop for Request<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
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
        let unusable = |reason: String| Error::Unsupported {
            path: url.into(),
            reason,
        };
        let rest = url.to_str().and_then(|url| url.strip_prefix("s3://"));
        let rest = rest.ok_or_else(|| unusable("it is not UTF-8".into()))?;
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.is_empty()
            || !bucket
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b".-_".contains(&b))
        {
            return Err(unusable("it names no bucket; write s3://BUCKET/KEY".into()));
        }
        let key = Key::parse(key).map_err(|error| unusable(error.to_string()))?;
        Ok(Self {
            client: client(bucket).map_err(unusable)?,
            key,
            bucket: bucket.into(),
        })
    }

    pub(super) fn url(&self) -> PathBuf {
        self.url_of(&self.key)
    }

    pub(super) fn url_of(&self, key: &Key) -> PathBuf {
        format!("s3://{}/{key}", self.bucket).into()
    }

    pub(super) fn head(&self) -> Result<Option<GetResult>> {
        wait(
            self.client
                .get_opts(&self.key, GetOptions::new().with_head(true)),
        )
        .if_found("read", &self.url())
    }

    /// The objects at any depth below this prefix, by their names relative to it.
    pub(super) fn descendants(&self) -> Result<BTreeMap<String, ObjectMeta>> {
        let named = |object: ObjectMeta| async {
            Ok(self.relative(&object.location).map(|name| (name, object)))
        };
        wait(
            self.client
                .list(Some(&self.key))
                .try_filter_map(named)
                .try_collect(),
        )
        .context("list", &self.url())
    }

    /// The rest of a key below this prefix. The marker that some tools make for a folder has none.
    pub(super) fn relative(&self, key: &Key) -> Option<String> {
        let rest = key
            .as_ref()
            .strip_prefix(self.key.as_ref())?
            .trim_start_matches('/');
        (!rest.is_empty()).then(|| rest.into())
    }
}

/// One client a bucket, so that connections and credentials are reused.
fn client(bucket: &str) -> Result<AmazonS3, String> {
    static CLIENTS: Mutex<BTreeMap<String, AmazonS3>> = Mutex::new(BTreeMap::new());
    let mut clients = CLIENTS.lock().unwrap_or_else(PoisonError::into_inner);
    if !clients.contains_key(bucket) {
        clients.insert(
            bucket.into(),
            configure(AmazonS3Builder::from_env().with_bucket_name(bucket))?,
        );
    }
    Ok(clients[bucket].clone())
}

fn configure(mut builder: AmazonS3Builder) -> Result<AmazonS3, String> {
    if !names_credentials(&builder) {
        return Err(
            "no credentials are set; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
                    AWS_METADATA_ENDPOINT to use an instance's role"
                .into(),
        );
    }
    let endpoint = [Setting::S3Endpoint, Setting::Endpoint]
        .iter()
        .find_map(|key| builder.get_config_value(key));
    // As with other S3 tools, writing `http://` is consent enough.
    if endpoint.is_some_and(|endpoint| endpoint.starts_with("http://")) {
        builder = builder.with_allow_http(true);
    }
    // This fails only if the program has chosen a provider already.
    #[allow(
        deprecated,
        reason = "only because ring has no post-quantum key exchange"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let retry = RetryConfig {
        retry_timeout: Duration::from_secs(60),
        ..RetryConfig::default()
    };
    builder
        .with_retry(retry)
        .build()
        .map_err(|error| error.to_string())
}

/// Without any, object_store would ask the cloud's metadata address, and off the cloud time out.
fn names_credentials(builder: &AmazonS3Builder) -> bool {
    let sources: [&[Setting]; 5] = [
        &[Setting::AccessKeyId],
        &[Setting::WebIdentityTokenFile, Setting::RoleArn],
        &[Setting::ContainerCredentialsRelativeUri],
        &[
            Setting::ContainerCredentialsFullUri,
            Setting::ContainerAuthorizationTokenFile,
        ],
        &[Setting::MetadataEndpoint],
    ];
    sources.iter().any(|source| {
        source
            .iter()
            .all(|setting| builder.get_config_value(setting).is_some())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_complete_source_counts_as_credentials() {
        let builder = AmazonS3Builder::new;
        assert!(!names_credentials(&builder()));
        assert!(!names_credentials(
            &builder().with_config(Setting::RoleArn, "role")
        ));
        assert!(names_credentials(&builder().with_access_key_id("key")));
    }
}
