//! Any bytes in a journal's file, or in a batch of either format behind its checksum, decode or are
//! refused.
#![no_main]

use mr_core::Entry;
use mr_core::journal::format1;
use mr_protocol::{JobSpec, TaskResult, stored};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = mr_store::Record::decode(bytes);
    let _ = JobSpec::decode(&bytes.to_vec().into());
    let _ = TaskResult::decode(bytes);
    let _ = postcard::from_bytes::<Vec<format1::Entry>>(bytes);
    if let Some(entries) = stored::decode::<Vec<Entry>>(bytes) {
        assert_eq!(stored::decode(&stored::encode(&entries)), Some(entries));
    }
});
