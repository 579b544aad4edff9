//! A UDP socket that hands the kernel as many packets at once as it takes.
//!
//! Each call costs the kernels at both ends about the same, however many packets it carries. quinn
//! sends ten at a time, and Linux takes 64 KiB. So a transmit of ten waits here for the next ones to
//! the same peer, but only for as long as its connection keeps sending.

use std::future::poll_fn;
use std::io::{self, IoSliceMut};
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::task::{Context, Poll};

use quinn::udp::{EcnCodepoint, RecvMeta, Transmit};
use quinn::{AsyncUdpSocket, UdpPoller};
use tokio::sync::Notify;

/// The most packets in one of quinn's transmits. With fewer, it has nothing more to send for now.
pub(crate) const QUINN_SEGMENTS: usize = 10;

/// The largest payload of a UDP datagram, which is also the most that one call may send.
pub(crate) const MAX_DATAGRAM: usize = 65_507;

#[derive(Debug)]
pub(crate) struct BatchingSocket {
    inner: Arc<dyn AsyncUdpSocket>,
    batches: Mutex<Batches>,
    /// Wakes the task that sends the batches to which nothing more has come.
    wake_flusher: Arc<Notify>,
}

#[derive(Debug, Default)]
struct Batches {
    /// At most one for each peer.
    waiting: Vec<DatagramBatch>,
    spare_buffers: Vec<Vec<u8>>,
}

#[derive(Debug)]
struct DatagramBatch {
    envelope: Envelope,
    contents: Vec<u8>,
    /// Whether it has grown since the flusher last looked.
    has_grown: bool,
}

/// What all packets of one call have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Envelope {
    destination: SocketAddr,
    src_ip: Option<IpAddr>,
    ecn: Option<EcnCodepoint>,
    segment_size: usize,
}

impl Envelope {
    fn of(transmit: &Transmit<'_>) -> Self {
        Self {
            destination: transmit.destination,
            src_ip: transmit.src_ip,
            ecn: transmit.ecn,
            segment_size: transmit.segment_size.unwrap_or(transmit.contents.len()),
        }
    }
}

impl BatchingSocket {
    pub(crate) fn new(inner: Arc<dyn AsyncUdpSocket>) -> Arc<Self> {
        let socket = Arc::new(Self {
            inner,
            batches: Mutex::default(),
            wake_flusher: Arc::default(),
        });
        tokio::spawn(flush(Arc::downgrade(&socket), socket.wake_flusher.clone()));
        socket
    }

    /// Whether one call can send `bytes` in packets of this size.
    fn fits(&self, bytes: usize, segment_size: usize) -> bool {
        bytes <= MAX_DATAGRAM && bytes <= segment_size * self.inner.max_transmit_segments()
    }

    /// Whether `transmit` can go in the same call. Only a call's last packet may be short.
    fn can_extend(&self, batch: &DatagramBatch, transmit: &Transmit<'_>) -> bool {
        let size = batch.envelope.segment_size;
        batch.envelope == Envelope::of(transmit)
            && batch.contents.len().is_multiple_of(size)
            && self.fits(batch.contents.len() + transmit.contents.len(), size)
    }

    /// Whether another transmit is likely to follow this one, and would fit after `bytes`.
    fn is_worth_waiting(&self, bytes: usize, transmit: &Transmit<'_>) -> bool {
        let size = Envelope::of(transmit).segment_size;
        let full = QUINN_SEGMENTS * size;
        transmit.contents.len() == full && self.fits(bytes + full, size)
    }

    /// Sends a batch, unless the socket is full. To QUIC, any other failure is a loss.
    fn send_batch(&self, batches: &mut Batches, index: usize) -> io::Result<()> {
        let batch = &batches.waiting[index];
        let sent = self.inner.try_send(&Transmit {
            destination: batch.envelope.destination,
            ecn: batch.envelope.ecn,
            contents: &batch.contents,
            segment_size: Some(batch.envelope.segment_size),
            src_ip: batch.envelope.src_ip,
        });
        if let Err(error) = sent
            && error.kind() == io::ErrorKind::WouldBlock
        {
            return Err(error);
        }
        let mut buffer = batches.waiting.swap_remove(index).contents;
        buffer.clear();
        batches.spare_buffers.push(buffer);
        Ok(())
    }

    /// Sends the batches that have stopped growing, and says whether others are left.
    fn send_idle_batches(&self) -> io::Result<bool> {
        let mut batches = self.batches();
        for index in (0..batches.waiting.len()).rev() {
            if !std::mem::take(&mut batches.waiting[index].has_grown) {
                self.send_batch(&mut batches, index)?;
            }
        }
        Ok(!batches.waiting.is_empty())
    }

    fn batches(&self) -> MutexGuard<'_, Batches> {
        self.batches
            .lock()
            .expect("nothing panics while it holds the lock")
    }
}

impl AsyncUdpSocket for BatchingSocket {
    fn try_send(&self, transmit: &Transmit<'_>) -> io::Result<()> {
        let mut batches = self.batches();
        let is_to_peer = |batch: &DatagramBatch| batch.envelope.destination == transmit.destination;
        if let Some(index) = batches.waiting.iter().position(is_to_peer) {
            let batch = &mut batches.waiting[index];
            if self.can_extend(batch, transmit) {
                batch.contents.extend_from_slice(transmit.contents);
                batch.has_grown = true;
                if !self.is_worth_waiting(batch.contents.len(), transmit) {
                    // If the socket is full, the flusher sends the batch later.
                    let _ = self.send_batch(&mut batches, index);
                }
                return Ok(());
            }
            self.send_batch(&mut batches, index)?;
        }
        if !self.is_worth_waiting(transmit.contents.len(), transmit) {
            drop(batches);
            return self.inner.try_send(transmit);
        }
        let mut contents = batches.spare_buffers.pop().unwrap_or_default();
        contents.extend_from_slice(transmit.contents);
        batches.waiting.push(DatagramBatch {
            envelope: Envelope::of(transmit),
            contents,
            has_grown: true,
        });
        self.wake_flusher.notify_one();
        Ok(())
    }

    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        self.inner.clone().create_io_poller()
    }

    fn poll_recv(
        &self,
        cx: &mut Context<'_>,
        bufs: &mut [IoSliceMut<'_>],
        meta: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        self.inner.poll_recv(cx, bufs, meta)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.inner.local_addr()
    }

    fn max_transmit_segments(&self) -> usize {
        self.inner.max_transmit_segments()
    }

    fn max_receive_segments(&self) -> usize {
        self.inner.max_receive_segments()
    }

    fn may_fragment(&self) -> bool {
        self.inner.may_fragment()
    }
}

impl Drop for BatchingSocket {
    fn drop(&mut self) {
        self.wake_flusher.notify_one();
    }
}

/// Sends each batch that has not grown in a whole turn of the runtime's tasks, until the socket goes.
async fn flush(socket: Weak<BatchingSocket>, wake: Arc<Notify>) {
    while let Some(socket) = socket.upgrade() {
        match socket.send_idle_batches() {
            Ok(true) => let_others_run().await,
            Ok(false) => {
                drop(socket);
                wake.notified().await;
            }
            Err(_) => {
                let mut poller = socket.create_io_poller();
                if poll_fn(|cx| poller.as_mut().poll_writable(cx))
                    .await
                    .is_err()
                {
                    return;
                }
            }
        }
    }
}

/// Goes to the back of the runtime's queue. tokio's `yield_now` would wait until that is empty.
async fn let_others_run() {
    let mut has_yielded = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::*;

    const SEGMENT: usize = 1400;
    const FULL: usize = QUINN_SEGMENTS * SEGMENT;

    /// Records the packets of each call, in place of sending them.
    #[derive(Debug, Default)]
    struct Recorder {
        calls: Mutex<Vec<Vec<Packet>>>,
        is_full: AtomicBool,
    }

    type Packet = (SocketAddr, Vec<u8>);

    #[derive(Debug)]
    struct Writable;

    impl UdpPoller for Writable {
        fn poll_writable(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }
    }

    impl AsyncUdpSocket for Recorder {
        fn try_send(&self, transmit: &Transmit<'_>) -> io::Result<()> {
            if self.is_full.swap(false, Relaxed) {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            assert!(transmit.contents.len() <= MAX_DATAGRAM);
            assert!(packets(transmit).len() <= self.max_transmit_segments());
            self.calls.lock().unwrap().push(packets(transmit));
            Ok(())
        }

        fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
            Box::pin(Writable)
        }

        fn poll_recv(
            &self,
            _: &mut Context<'_>,
            _: &mut [IoSliceMut<'_>],
            _: &mut [RecvMeta],
        ) -> Poll<io::Result<usize>> {
            Poll::Pending
        }

        fn local_addr(&self) -> io::Result<SocketAddr> {
            Err(io::ErrorKind::Unsupported.into())
        }

        fn max_transmit_segments(&self) -> usize {
            64
        }
    }

    fn packets(transmit: &Transmit<'_>) -> Vec<Packet> {
        let packets = transmit
            .contents
            .chunks(Envelope::of(transmit).segment_size);
        packets
            .map(|packet| (transmit.destination, packet.to_vec()))
            .collect()
    }

    fn transmit(port: u16, contents: &[u8], segment: usize) -> Transmit<'_> {
        Transmit {
            destination: ([127, 0, 0, 1], port).into(),
            ecn: None,
            contents,
            segment_size: (contents.len() > segment).then_some(segment),
            src_ip: None,
        }
    }

    async fn until_flushed(socket: &BatchingSocket) {
        while !socket.batches().waiting.is_empty() {
            tokio::task::yield_now().await;
        }
    }

    #[tokio::test]
    async fn full_transmits_share_a_call_and_others_never_wait() {
        let recorder = Arc::new(Recorder::default());
        let socket = BatchingSocket::new(recorder.clone());
        let sizes = || Vec::from_iter(recorder.calls.lock().unwrap().iter().map(Vec::len));
        for bytes in [50, FULL, FULL, FULL, FULL, FULL, FULL - 1, FULL] {
            socket
                .try_send(&transmit(1, &vec![0; bytes], SEGMENT))
                .unwrap();
        }
        assert_eq!(sizes(), [1, 40, 20]);
        until_flushed(&socket).await;
        assert_eq!(sizes(), [1, 40, 20, 10]);
    }

    #[tokio::test]
    async fn each_peer_gets_its_packets_whole_and_in_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let recorder = Arc::new(Recorder::default());
        let socket = BatchingSocket::new(recorder.clone());
        let mut expected = Vec::new();
        for _ in 0..3000 {
            let segment = [300, SEGMENT, SEGMENT, SEGMENT, 6550][random.usize(..5)];
            let full = QUINN_SEGMENTS * segment;
            let contents = vec![random.u8(..); random.usize(1..4 * full).min(full)];
            let transmit = transmit(random.u16(1..4), &contents, segment);
            recorder.is_full.store(random.u8(..4) == 0, Relaxed);
            while socket.try_send(&transmit).is_err() {}
            expected.extend(packets(&transmit));
            if random.u8(..8) == 0 {
                tokio::task::yield_now().await;
            }
        }
        until_flushed(&socket).await;
        let mut sent = recorder.calls.lock().unwrap().concat();
        sent.sort_by_key(|packet| packet.0);
        expected.sort_by_key(|packet| packet.0);
        assert!(sent == expected);
    }
}
