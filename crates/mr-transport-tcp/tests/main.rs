//! The conformance suite, and the guards against peers that do not speak the protocol.

use mr_transport::conformance;
use mr_transport_tcp::TcpTransport;

#[tokio::test]
async fn conforms_on_one_thread() {
    conformance::check_network(TcpTransport::new).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn conforms_on_many_threads() {
    conformance::check_network(TcpTransport::new).await;
}
