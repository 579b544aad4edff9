//! Any bytes from a peer give messages or an error, and never more payload than was sent.
#![no_main]

use mr_core::Report;
use mr_protocol::{Fetch, PackedOrder, Request};
use mr_transport::Stream;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    runtime.block_on(async {
        let io = tokio::io::join(std::io::Cursor::new(bytes.to_vec()), tokio::io::sink());
        let (mut stream, mut received) = (Stream::from_io(io, "the fuzzer"), 0);
        while let Ok(payload) = stream.receiver.recv_bytes().await {
            received += payload.len();
            let _ = postcard::from_bytes::<Request>(&payload);
            let _ = postcard::from_bytes::<Report>(&payload);
            let _ = postcard::from_bytes::<PackedOrder>(&payload);
            let _ = postcard::from_bytes::<Fetch>(&payload);
        }
        assert!(received <= bytes.len());
    });
});
