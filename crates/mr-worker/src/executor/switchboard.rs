//! The one socket between a worker and an executor's process, through which either opens streams.
//!
//! A stream is a new pair of sockets, one of which is handed to the other end. So nothing listens at
//! any address that a third process could reach.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream as BlockingSocket;

use mr_transport::Stream;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use tokio::io::Interest;
use tokio::net::UnixStream;

const ROOM_FOR_ONE_SOCKET: usize = rustix::cmsg_space!(ScmRights(1));

/// Where it can be done, a socket is kept from child processes from the instant that it arrives.
#[cfg(target_os = "linux")]
const RECEIVE_FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;
#[cfg(not(target_os = "linux"))]
const RECEIVE_FLAGS: RecvFlags = RecvFlags::empty();

pub(super) struct Switchboard {
    socket: UnixStream,
    /// What errors call the other end.
    peer: &'static str,
}

impl Switchboard {
    pub(super) fn new(socket: OwnedFd, peer: &'static str) -> io::Result<Self> {
        Ok(Self {
            socket: for_runtime(socket)?,
            peer,
        })
    }

    pub(super) async fn open(&self) -> io::Result<Stream> {
        let (ours, theirs) = BlockingSocket::pair()?;
        let send = || {
            let mut room = [MaybeUninit::uninit(); ROOM_FOR_ONE_SOCKET];
            let mut attached = SendAncillaryBuffer::new(&mut room);
            let sockets = [theirs.as_fd()];
            attached.push(SendAncillaryMessage::ScmRights(&sockets));
            Ok(sendmsg(
                &self.socket,
                &[IoSlice::new(&[0])],
                &mut attached,
                SendFlags::empty(),
            )?)
        };
        self.socket.async_io(Interest::WRITABLE, send).await?;
        self.stream(ours.into())
    }

    /// The next stream that the other end opens. It fails once that end is gone.
    pub(super) async fn accept(&self) -> io::Result<Stream> {
        loop {
            // A process that is out of open files gets no socket. The other end finds its stream closed.
            if let Some(socket) = self
                .socket
                .async_io(Interest::READABLE, || self.receive())
                .await?
            {
                fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
                return self.stream(socket);
            }
        }
    }

    fn receive(&self) -> io::Result<Option<OwnedFd>> {
        let mut room = [MaybeUninit::uninit(); ROOM_FOR_ONE_SOCKET];
        let mut attached = RecvAncillaryBuffer::new(&mut room);
        let received = recvmsg(
            &self.socket,
            &mut [IoSliceMut::new(&mut [0])],
            &mut attached,
            RECEIVE_FLAGS,
        )?;
        if received.bytes == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        match attached.drain().next() {
            Some(RecvAncillaryMessage::ScmRights(mut sockets)) => Ok(sockets.next()),
            _ => Ok(None),
        }
    }

    fn stream(&self, socket: OwnedFd) -> io::Result<Stream> {
        Ok(Stream::from_io(for_runtime(socket)?, self.peer))
    }
}

fn for_runtime(socket: OwnedFd) -> io::Result<UnixStream> {
    let socket = BlockingSocket::from(socket);
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}
