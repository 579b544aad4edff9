//! The store of S3 and of servers that speak its protocol.

mod buckets;
mod http;
mod inputs;
mod object;
mod objects;
mod outputs;
mod profile;
mod reader;
mod runtime;
mod settings;
mod upload;

use std::path::Path;

use crate::store::Store;

pub(crate) struct S3;

impl Store for S3 {
    fn is_set_up_for(&self, url: &Path) -> bool {
        object::split_url(url).is_ok_and(|(bucket, _)| buckets::is_set_up_for(bucket))
    }
}
