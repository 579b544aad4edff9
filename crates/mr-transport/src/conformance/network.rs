//! Checks that hold for a transport over IP.

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::pair;
use crate::{Error, Secret, Stream, Transport};

type New<T> = fn(&Secret) -> T;

/// Half a lease: sooner than a scheduler would find out by itself.
const PROMPTLY: Duration = Duration::from_secs(5);

pub(super) async fn a_wrong_secret_is_named_and_refused<T: Transport>(new: New<T>) {
    let transport = new(&Secret::random());
    let mut listener = transport.listen("127.0.0.1:0").await.unwrap();
    let bound = listener.address().to_owned();
    let error = new(&Secret::random()).connect(&bound).await.unwrap_err();
    assert!(
        matches!(&error, Error::WrongSecret { address } if *address == bound),
        "{error}"
    );
    pair(&transport, &bound, &mut listener).await;
}

pub(super) async fn bad_addresses_are_named<T: Transport>(new: New<T>) {
    let transport = new(&Secret::random());
    for bad in [
        "",
        "localhost",
        "7000",
        ":7000",
        "localhost:70000",
        "::1:7000",
        "tcp://localhost:7000",
    ] {
        assert!(
            matches!(transport.listen(bad).await, Err(Error::BadAddress { .. })),
            "{bad}"
        );
        assert!(
            matches!(transport.connect(bad).await, Err(Error::BadAddress { .. })),
            "{bad}"
        );
    }
}

pub(super) async fn names_and_both_ip_versions_work<T: Transport>(new: New<T>) {
    let mut cases = vec![
        ("127.0.0.1", "localhost"),
        ("localhost", "localhost"),
        ("0.0.0.0", "0.0.0.0"),
        ("[::]", "127.0.0.1"),
    ];
    match UdpSocket::bind((Ipv6Addr::LOCALHOST, 0)) {
        Ok(_) => cases.extend([("[::1]", "[::1]"), ("[::]", "[::1]")]),
        Err(_) => eprintln!("conformance: this machine has no IPv6, so that goes unchecked"),
    }
    let transport = new(&Secret::random());
    for (listen_on, connect_to) in cases {
        let mut listener = transport.listen(&format!("{listen_on}:0")).await.unwrap();
        let port = listener.address().parse::<SocketAddr>().unwrap().port();
        let (client, server) =
            pair(&transport, &format!("{connect_to}:{port}"), &mut listener).await;
        let seen_as: IpAddr = server.peer().parse::<SocketAddr>().unwrap().ip();
        assert!(seen_as.is_loopback(), "{seen_as}");
        assert_eq!(client.local_ip(), Some(seen_as));
    }
}

pub(super) async fn what_was_closed_survives_an_exit<T: Transport + 'static>(new: New<T>) {
    let secret = Secret::random();
    let transport = new(&secret);
    let mut listener = transport.listen("127.0.0.1:0").await.unwrap();
    let peer = new(&secret);
    let bound = listener.address().to_owned();
    let leave = async move {
        let mut stream = peer.connect(&bound).await.unwrap();
        stream
            .sender
            .send_bytes(vec![7; 20_000].into())
            .await
            .unwrap();
        stream.sender.close().await.unwrap();
        peer.shutdown().await;
    };
    process(leave).await.unwrap();
    let mut stream = listener.accept().await.unwrap();
    assert!(stream.receiver.recv_bytes().await.unwrap() == vec![7; 20_000]);
    assert!(matches!(
        stream.receiver.recv_bytes().await,
        Err(Error::Closed { .. })
    ));
}

pub(super) async fn a_killed_peer_is_noticed_and_its_successor_reached<T: Transport + 'static>(
    new: New<T>,
) {
    let secret = Secret::random();
    let transport = new(&secret);
    let first = MortalServer::start(new(&secret), &spare_address()).await;
    let address = first.address.clone();
    let mut stream = first.call(&transport).await;
    first.kill().await;

    let second = MortalServer::start(new(&secret), &address).await;
    let mut successor = second.call(&transport).await;
    expect_broken(&mut stream).await;
    second.kill().await;
    expect_broken(&mut successor).await;
    let refused = timeout(PROMPTLY, transport.connect(&address))
        .await
        .expect("a closed port is noticed");
    assert!(matches!(refused, Err(Error::Unreachable { .. })));
}

/// A free address. Its port is below those that a system hands out, so it stays free once it is closed.
pub(super) fn spare_address() -> String {
    let draw = || {
        format!(
            "127.0.0.1:{}",
            10_000 + RandomState::new().hash_one(()) % 20_000
        )
    };
    let is_free =
        |address: &String| TcpListener::bind(address).is_ok() && UdpSocket::bind(address).is_ok();
    std::iter::repeat_with(draw)
        .take(100)
        .find(is_free)
        .expect("some port is free")
}

async fn expect_broken(stream: &mut Stream) {
    let end = timeout(PROMPTLY, stream.receiver.recv_bytes())
        .await
        .expect("the loss is noticed");
    assert!(matches!(end, Err(Error::Broken { .. })), "{end:?}");
}

/// Runs `main` as a process would: when it returns, its runtime stops with nothing more sent.
fn process(main: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    tokio::task::spawn_blocking(move || runtime.enable_all().build().unwrap().block_on(main))
}

/// A process that answers one stream and waits to be killed.
struct MortalServer {
    address: String,
    kill: oneshot::Sender<()>,
    process: JoinHandle<()>,
}

impl MortalServer {
    async fn start(transport: impl Transport + 'static, address: &str) -> Self {
        let address = address.to_owned();
        let (tell, bound) = oneshot::channel();
        let (kill, killed) = oneshot::channel();
        let serve = async move {
            let mut listener = transport.listen(&address).await.unwrap();
            tell.send(listener.address().to_owned()).unwrap();
            let mut stream = listener.accept().await.unwrap();
            stream
                .sender
                .send(&stream.receiver.recv::<u8>().await.unwrap())
                .await
                .unwrap();
            std::future::pending::<()>().await;
        };
        let process = process(async move {
            tokio::spawn(serve);
            let _ = killed.await;
        });
        Self {
            address: bound.await.unwrap(),
            kill,
            process,
        }
    }

    async fn call(&self, transport: &dyn Transport) -> Stream {
        let connected = timeout(PROMPTLY, transport.connect(&self.address)).await;
        let mut stream = connected.expect("the server is reached").unwrap();
        stream.sender.send(&7u8).await.unwrap();
        assert_eq!(stream.receiver.recv::<u8>().await.unwrap(), 7);
        stream
    }

    async fn kill(self) {
        drop(self.kill);
        self.process.await.unwrap();
    }
}
