use std::io::Cursor;

use bytes::Bytes;
use mr_transport::{Error, MAX_FRAME, Stream};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio::io::{self, AsyncReadExt};

const END: [u8; 4] = [0xff; 4];

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap()
        .block_on(future)
}

/// The wire format, written the plain way.
fn frame(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body].concat()
}

fn wire(payloads: &[Vec<u8>]) -> Vec<u8> {
    payloads
        .iter()
        .flat_map(|payload| frame(payload))
        .chain(END)
        .collect()
}

async fn drain(mut stream: Stream) -> (Vec<Bytes>, Error) {
    let mut payloads = Vec::new();
    loop {
        match stream.receiver.recv_bytes().await {
            Ok(payload) => payloads.push(payload),
            Err(end) => return (payloads, end),
        }
    }
}

fn decode(bytes: &[u8]) -> (Vec<Bytes>, Error) {
    block_on(drain(Stream::from_io(
        io::join(Cursor::new(bytes.to_vec()), io::sink()),
        "test",
    )))
}

async fn send_all(mut stream: Stream, payloads: &[Vec<u8>]) {
    for payload in payloads {
        stream
            .sender
            .feed_bytes(payload.clone().into())
            .await
            .unwrap();
    }
    stream.sender.close().await.unwrap();
}

fn payloads() -> impl Strategy<Value = Vec<Vec<u8>>> {
    vec(vec(any::<u8>(), 0..100), 0..80)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(100)
    })]

    #[test]
    fn partial_writes_give_the_plain_encoding(payloads in payloads(), pipe in 1..200usize) {
        let (near, mut far) = io::duplex(pipe);
        let mut bytes = Vec::new();
        let send = send_all(Stream::from_io(near, "test"), &payloads);
        block_on(async { tokio::join!(send, far.read_to_end(&mut bytes)) }).1.unwrap();
        prop_assert_eq!(bytes, wire(&payloads));
    }

    #[test]
    fn partial_reads_give_the_payloads(payloads in payloads(), pipe in 1..200usize) {
        let (near, far) = io::duplex(pipe);
        let send = send_all(Stream::from_io(near, "test"), &payloads);
        let ((), (received, end)) = block_on(async { tokio::join!(send, drain(Stream::from_io(far, "test"))) });
        prop_assert_eq!(received, payloads);
        prop_assert!(matches!(end, Error::Closed { .. }), "{}", end);
    }

    #[test]
    fn a_cut_gives_whole_payloads_and_then_breaks(payloads in payloads(), cut: prop::sample::Index) {
        let bytes = wire(&payloads);
        let (received, end) = decode(&bytes[..cut.index(bytes.len())]);
        prop_assert_eq!(&received[..], &payloads[..received.len()]);
        prop_assert!(matches!(end, Error::Broken { .. }), "{}", end);
    }

    #[test]
    fn garbage_gives_only_what_it_frames(bytes in vec(prop_oneof![8 => Just(0), 2 => 0..9u8, 1 => any::<u8>()], 0..200)) {
        let framed: Vec<u8> = decode(&bytes).0.iter().flat_map(|payload| frame(payload)).collect();
        prop_assert!(bytes.starts_with(&framed));
    }
}

#[test]
fn an_oversized_frame_is_refused_from_its_header() {
    let (_, end) = decode(&(MAX_FRAME as u32 + 1).to_be_bytes());
    assert!(
        matches!(
            end,
            Error::Oversized {
                limit: MAX_FRAME,
                ..
            }
        ),
        "{end}"
    );
}

#[test]
fn a_full_frame_alone_is_not_a_payload() {
    let full = frame(&vec![0; MAX_FRAME]);
    for rest in [&[][..], &END] {
        let (received, end) = decode(&[&full, rest].concat());
        assert!(
            received.is_empty() && matches!(end, Error::Broken { .. }),
            "{end}"
        );
    }
}
