//! Any bytes in a journal's file, or in a batch behind its checksum, decode or are refused.
#![no_main]

use mr_core::{Entry, JobId};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = mr_store::Record::decode(bytes);
    let Ok((_, entries, _)) = postcard::from_bytes::<(u8, Vec<Entry>, Option<JobId>)>(bytes) else {
        return;
    };
    for entry in &entries {
        if let Entry::Submitted { plan, .. } = entry {
            let _ = mr_protocol::JobSpec::decode(plan);
        }
    }
    assert_eq!(
        postcard::from_bytes::<Vec<Entry>>(&postcard::to_stdvec(&entries).unwrap()).unwrap(),
        entries
    );
});
