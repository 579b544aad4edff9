//! Checks that hold for any transport.

use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::task::yield_now;
use tokio::time::timeout;

use super::pair;
use crate::{Error, Listener, MAX_FRAME, MAX_PAYLOAD, Stream, Transport};

async fn open(transport: &dyn Transport, address: &str) -> (Stream, Stream, Listener) {
    let mut listener = transport.listen(address).await.unwrap();
    let bound = listener.address().to_owned();
    let (client, server) = pair(transport, &bound, &mut listener).await;
    (client, server, listener)
}

/// Its period is prime, so that a piece in the wrong place shows.
fn pattern(size: usize) -> Bytes {
    Bytes::from(Vec::from_iter(0..251).repeat(size / 251 + 1)).slice(..size)
}

pub(super) async fn payloads_of_every_size_arrive_whole(transport: &dyn Transport, address: &str) {
    let (mut client, mut server, _listener) = open(transport, address).await;
    for size in [0, 1, 70_000, MAX_FRAME - 1, MAX_FRAME, 2 * MAX_FRAME + 1] {
        let payload = pattern(size);
        let (up, down, at_server, at_client) = tokio::join!(
            client.sender.send_bytes(payload.clone()),
            server.sender.send_bytes(payload.clone()),
            server.receiver.recv_bytes(),
            client.receiver.recv_bytes(),
        );
        up.and(down).unwrap();
        assert!(
            at_server.unwrap() == payload && at_client.unwrap() == payload,
            "{size} bytes changed"
        );
    }
}

pub(super) async fn fed_messages_arrive_in_order(transport: &dyn Transport, address: &str) {
    let (mut client, mut server, _listener) = open(transport, address).await;
    let send = async {
        for number in 0..1000u32 {
            client.sender.feed(&number).await.unwrap();
        }
        client.sender.flush().await.unwrap();
    };
    let receive = async {
        for number in 0..1000u32 {
            assert_eq!(server.receiver.recv::<u32>().await.unwrap(), number);
        }
    };
    tokio::join!(send, receive);
}

pub(super) async fn a_malformed_message_spoils_only_itself(
    transport: &dyn Transport,
    address: &str,
) {
    let (mut client, mut server, _listener) = open(transport, address).await;
    for too_long_or_short in [&[1, 2][..], &[]] {
        client
            .sender
            .send_bytes(too_long_or_short.into())
            .await
            .unwrap();
        assert!(matches!(
            server.receiver.recv::<u8>().await,
            Err(Error::Malformed { .. })
        ));
    }
    client.sender.send(&7u8).await.unwrap();
    assert_eq!(server.receiver.recv::<u8>().await.unwrap(), 7);
}

pub(super) async fn an_oversized_payload_is_not_sent(transport: &dyn Transport, address: &str) {
    let (mut client, mut server, _listener) = open(transport, address).await;
    // Zeroed pages that nobody reads take no memory.
    let refused = client
        .sender
        .send_bytes(vec![0; MAX_PAYLOAD + 1].into())
        .await;
    assert!(matches!(refused, Err(Error::Oversized { .. })));
    client.sender.send(&7u8).await.unwrap();
    assert_eq!(server.receiver.recv::<u8>().await.unwrap(), 7);
}

pub(super) async fn cancelled_receives_lose_nothing(transport: &dyn Transport, address: &str) {
    let (mut client, mut server, _listener) = open(transport, address).await;
    let payload = pattern(MAX_FRAME + 100_000);
    let receive = async {
        loop {
            match server.receiver.recv_bytes().now_or_never() {
                Some(received) => break received.unwrap(),
                None => yield_now().await,
            }
        }
    };
    let (received, sent) = tokio::join!(receive, client.sender.send_bytes(payload.clone()));
    sent.unwrap();
    assert!(received == payload);
}

pub(super) async fn a_stalled_stream_holds_back_only_its_sender(
    transport: &dyn Transport,
    address: &str,
) {
    let (mut client, mut server, mut listener) = open(transport, address).await;
    let payload = pattern(256 << 10);
    let mut sent = 0;
    while let Ok(outcome) = timeout(
        Duration::from_millis(200),
        client.sender.send_bytes(payload.clone()),
    )
    .await
    {
        outcome.unwrap();
        sent += 1;
        assert!(sent < 256, "64 MiB were taken with nobody reading");
    }
    let bound = listener.address().to_owned();
    pair(transport, &bound, &mut listener).await;

    let receive = async {
        let mut received = 0;
        loop {
            match server.receiver.recv_bytes().await {
                Ok(bytes) => assert!(bytes == payload),
                Err(Error::Closed { .. }) => break received,
                Err(error) => panic!("{error}"),
            }
            received += 1;
        }
    };
    let (closed, received) = tokio::join!(client.sender.close(), receive);
    closed.unwrap();
    assert!(
        received == sent || received == sent + 1,
        "the cancelled send arrives whole or not at all"
    );
}

pub(super) async fn closing_ends_one_direction(transport: &dyn Transport, address: &str) {
    let (mut client, mut server, _listener) = open(transport, address).await;
    client.sender.close().await.unwrap();
    assert!(matches!(
        client.sender.send(&1u8).await,
        Err(Error::Closed { .. })
    ));
    for _ in 0..2 {
        assert!(matches!(
            server.receiver.recv_bytes().await,
            Err(Error::Closed { .. })
        ));
    }
    server.sender.send(&2u8).await.unwrap();
    assert_eq!(client.receiver.recv::<u8>().await.unwrap(), 2);
}

pub(super) async fn what_was_closed_survives_a_drop(transport: &dyn Transport, address: &str) {
    let (mut client, mut server, _listener) = open(transport, address).await;
    // Input that is never read makes TCP reset the connection.
    server.sender.send("unread").await.unwrap();
    let payload = pattern(3 << 20);
    let leave = async {
        client.sender.feed_bytes(payload.clone()).await.unwrap();
        client.sender.close().await.unwrap();
        drop(client);
    };
    let ((), received) = tokio::join!(leave, server.receiver.recv_bytes());
    assert!(received.unwrap() == payload);
    assert!(matches!(
        server.receiver.recv_bytes().await,
        Err(Error::Closed { .. })
    ));
}

pub(super) async fn a_dropped_sender_is_not_a_clean_end(transport: &dyn Transport, address: &str) {
    let (client, mut server, _listener) = open(transport, address).await;
    let (sender, _receiver) = client.split();
    drop(sender);
    assert!(matches!(
        server.receiver.recv_bytes().await,
        Err(Error::Broken { .. })
    ));
}

pub(super) async fn sending_to_a_dropped_stream_fails(transport: &dyn Transport, address: &str) {
    let (mut client, server, _listener) = open(transport, address).await;
    drop(server);
    let payload = pattern(64 << 10);
    loop {
        if let Err(error) = client.sender.send_bytes(payload.clone()).await {
            return assert!(matches!(error, Error::Broken { .. }), "{error}");
        }
    }
}

pub(super) async fn concurrent_streams_stay_apart(transport: &dyn Transport, address: &str) {
    const STREAMS: u32 = 120;
    let mut listener = transport.listen(address).await.unwrap();
    let bound = &listener.address().to_owned();
    let ask = |number| async move {
        let mut stream = transport.connect(bound).await.unwrap();
        stream.sender.send(&number).await.unwrap();
        assert_eq!(stream.receiver.recv::<u32>().await.unwrap(), number * 2);
    };
    let answer = async {
        let mut streams = Vec::new();
        for _ in 0..STREAMS {
            streams.push(listener.accept().await.unwrap());
        }
        for stream in &mut streams {
            let number: u32 = stream.receiver.recv().await.unwrap();
            stream.sender.send(&(number * 2)).await.unwrap();
        }
        streams
    };
    tokio::join!(join_all((0..STREAMS).map(ask)), answer);
}

pub(super) async fn streams_outlive_their_listener(transport: &dyn Transport, address: &str) {
    let (mut client, mut server, listener) = open(transport, address).await;
    drop(listener);
    yield_now().await;
    client.sender.send(&1u8).await.unwrap();
    assert_eq!(server.receiver.recv::<u8>().await.unwrap(), 1);
}

pub(super) async fn a_taken_address_is_refused(transport: &dyn Transport, address: &str) {
    let listener = transport.listen(address).await.unwrap();
    let error = transport.listen(listener.address()).await.unwrap_err();
    assert!(
        matches!(&error, Error::AddressInUse { address } if address == listener.address()),
        "{error}"
    );
}

pub(super) async fn a_dropped_listener_is_unreachable(transport: &dyn Transport, address: &str) {
    let bound = transport
        .listen(address)
        .await
        .unwrap()
        .address()
        .to_owned();
    // A listener's task ends a moment after the listener.
    loop {
        if let Err(error) = transport.connect(&bound).await {
            return assert!(matches!(error, Error::Unreachable { .. }), "{error}");
        }
        yield_now().await;
    }
}
