//! One client for each bucket, in that bucket's region, so that connections are reused.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use object_store::aws::{AmazonS3, AmazonS3ConfigKey};
use object_store::list::{PaginatedListOptions, PaginatedListStore};

use super::http::Connector;
use super::runtime::block_on;
use super::settings::Settings;

fn clients() -> MutexGuard<'static, BTreeMap<String, AmazonS3>> {
    static CLIENTS: Mutex<BTreeMap<String, AmazonS3>> = Mutex::new(BTreeMap::new());
    CLIENTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Without settings, a request would tell AWS the names in a bucket that may be somewhere else.
pub(super) fn is_set_up_for(bucket: &str) -> bool {
    clients().contains_key(bucket) || Settings::load().is_ok_and(|it| it.is_configured)
}

/// Why there is no client for a bucket.
pub(super) enum NoClient {
    BadSettings(String),
    Unreachable(object_store::Error),
}

pub(super) fn client(bucket: &str) -> Result<AmazonS3, NoClient> {
    if let Some(client) = clients().get(bucket) {
        return Ok(client.clone());
    }
    // The lock is not held meanwhile, so that a bucket that does not answer holds up no other.
    let client = connect(bucket)?;
    Ok(clients().entry(bucket.into()).or_insert(client).clone())
}

fn connect(bucket: &str) -> Result<AmazonS3, NoClient> {
    // This fails only if the program has chosen a provider already.
    #[allow(
        deprecated,
        reason = "only because ring has no post-quantum key exchange"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();

    let connector = Connector::default();
    let settings = Settings::load().map_err(NoClient::BadSettings)?;
    let builder = settings
        .builder
        .with_bucket_name(bucket)
        .with_http_connector(connector.clone());
    let bad_settings = |error: object_store::Error| NoClient::BadSettings(error.to_string());
    let client = builder.clone().build().map_err(bad_settings)?;

    // A request to the wrong region is refused with the name of the right one. Any other refusal
    // does not matter here, since the user may have the right to read and not to list.
    let one_key = PaginatedListOptions {
        max_keys: Some(1),
        ..PaginatedListOptions::default()
    };
    let probe = block_on(client.list_paginated(Some("_mr-region"), one_key));
    let configured = builder.get_config_value(&AmazonS3ConfigKey::Region);
    match (connector.named_region(), probe) {
        (Some(region), _) if Some(&region) != configured.as_ref() => {
            builder.with_region(region).build().map_err(bad_settings)
        }
        (_, Err(error)) if !connector.has_had_an_answer() => Err(NoClient::Unreachable(error)),
        _ => Ok(client),
    }
}
