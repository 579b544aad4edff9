//! The TCP socket under a TLS session.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, BufReader, ReadBuf};
use tokio::net::TcpStream;

/// rustls asks for 4 KiB at a time, and a system call for each would cost more than the decryption.
const READ_BUFFER: usize = 64 << 10;

/// Ends an idle connection to a machine that vanished. The kernel answers for a frozen process.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(15))
    .with_interval(Duration::from_secs(5));

/// A socket that reads in large blocks, and shuts down only once its data has left.
pub(crate) struct Socket(BufReader<TcpStream>);

impl Socket {
    pub(crate) fn new(tcp: TcpStream) -> io::Result<Self> {
        tcp.set_nodelay(true)?;
        SockRef::from(&tcp).set_tcp_keepalive(&KEEPALIVE)?;
        Ok(Self(BufReader::with_capacity(READ_BUFFER, tcp)))
    }
}

/// Waits until the kernel has sent all that it was given. Closing a socket that has unread input
/// resets it, which discards the rest.
#[cfg(target_os = "linux")]
fn poll_sent(tcp: &TcpStream, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    // From here on the socket counts as writable only when no byte is unsent.
    SockRef::from(tcp).set_tcp_notsent_lowat(1)?;
    // tokio remembers that it was writable before, so ask the kernel.
    let writable = || match poll(
        &mut [PollFd::new(tcp, PollFlags::OUT)],
        Some(&Timespec::default()),
    )? {
        0 => Err(io::ErrorKind::WouldBlock.into()),
        _ => Ok(()),
    };
    loop {
        ready!(tcp.poll_write_ready(cx))?;
        match tcp.try_io(tokio::io::Interest::WRITABLE, writable) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            outcome => return Poll::Ready(outcome),
        }
    }
}

/// Other systems are left to send the rest after the socket is closed.
#[cfg(not(target_os = "linux"))]
fn poll_sent(_: &TcpStream, _: &mut Context<'_>) -> Poll<io::Result<()>> {
    Poll::Ready(Ok(()))
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buf)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(poll_sent(self.0.get_ref(), cx))?;
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
