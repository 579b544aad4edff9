use std::future::pending;
use std::io::ErrorKind;

use mr_transport::Error;
use mr_transport::net::{self, DEADLINE, Handshakes};
use tokio::sync::oneshot;
use tokio::time::Instant;

/// Starts a handshake that never completes. The result resolves when it is ended.
async fn start_silent(handshakes: &mut Handshakes) -> oneshot::Receiver<()> {
    let (alive, ended) = oneshot::channel();
    let silent = async move {
        let _alive = alive;
        pending().await
    };
    handshakes.start(([127, 0, 0, 1], 1).into(), silent).await;
    ended
}

#[tokio::test(start_paused = true)]
async fn a_silent_handshake_ends_at_the_deadline() {
    let mut handshakes = Handshakes::default();
    let start = Instant::now();
    start_silent(&mut handshakes).await.await.unwrap_err();
    assert_eq!(start.elapsed(), DEADLINE);
}

#[tokio::test(start_paused = true)]
async fn silent_handshakes_are_bounded_and_give_way() {
    let mut handshakes = Handshakes::default();
    let start = Instant::now();
    let mut all = Vec::new();
    for _ in 0..1000 {
        all.push(start_silent(&mut handshakes).await);
    }
    assert!(start.elapsed() < DEADLINE / 2);
    all.retain_mut(|ended| ended.try_recv() == Err(oneshot::error::TryRecvError::Empty));
    assert_eq!(all.len(), 256);
}

#[tokio::test(start_paused = true)]
async fn dialling_a_silent_address_times_out() {
    let error = net::dial("127.0.0.1:1", |_| pending()).await.unwrap_err();
    assert!(
        matches!(&error, Error::Unreachable { cause, .. } if cause.kind() == ErrorKind::TimedOut),
        "{error}"
    );
}
