use bytes::Bytes;
use mr_transport::{MAX_FRAME, MemoryTransport, Transport, conformance};

#[tokio::test]
async fn conforms() {
    conformance::check(&MemoryTransport::new(), || "here:0".to_owned()).await;
}

#[tokio::test]
async fn never_copies() {
    let transport = MemoryTransport::new();
    let mut listener = transport.listen("here").await.unwrap();
    let payload = Bytes::from(vec![0; 3 * MAX_FRAME]);
    transport
        .connect("here")
        .await
        .unwrap()
        .sender
        .send_bytes(payload.clone())
        .await
        .unwrap();
    let received = listener
        .accept()
        .await
        .unwrap()
        .receiver
        .recv_bytes()
        .await
        .unwrap();
    assert_eq!(received.as_ptr_range(), payload.as_ptr_range());
}
