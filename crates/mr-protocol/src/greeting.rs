//! The first words on a stream. Their layout never changes, so any two versions can compare.

use std::time::Duration;

use mr_transport::Stream;

use crate::Error;

/// Raise this with any change to a message or to the layout of shuffle data.
const PROTOCOL: u32 = 10;

/// A peer that connects has this long to greet.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);

/// Greets a listener, and gives the id that it answers with.
pub async fn greet(stream: &mut Stream) -> Result<u64, Error> {
    stream.sender.send(&PROTOCOL).await?;
    let (theirs, id) = stream.receiver.recv().await?;
    compare(stream, theirs).map(|()| id)
}

/// Answers a greeting with `id`, which tells this listener from an earlier one at its address.
pub async fn answer(stream: &mut Stream, id: u64) -> Result<(), Error> {
    let greeting = tokio::time::timeout(GREETING_TIMEOUT, stream.receiver.recv()).await;
    let theirs =
        greeting.map_err(|_| Error::Refused(format!("{} sent no greeting", stream.peer())))??;
    stream.sender.send(&(PROTOCOL, id)).await?;
    if theirs != PROTOCOL {
        stream.sender.close().await?;
    }
    compare(stream, theirs)
}

fn compare(stream: &Stream, theirs: u32) -> Result<(), Error> {
    match theirs {
        PROTOCOL => Ok(()),
        theirs => Err(Error::Protocol {
            peer: stream.peer().to_owned(),
            theirs,
            ours: PROTOCOL,
        }),
    }
}

#[cfg(test)]
mod tests {
    use mr_transport::{MemoryTransport, Transport};

    use super::*;

    #[tokio::test]
    async fn another_version_is_refused_by_name() {
        let transport = MemoryTransport::new();
        let mut listener = transport.listen("old:1").await.unwrap();
        let mut client = transport.connect("old:1").await.unwrap();
        let server = async {
            let mut stream = listener.accept().await.unwrap();
            stream.sender.send(&(PROTOCOL + 1, 0u64)).await.unwrap();
            stream
        };
        let (greeted, _stream) = tokio::join!(greet(&mut client), server);
        let expected = format!(
            "old:1 speaks protocol {} and this program {PROTOCOL}",
            PROTOCOL + 1
        );
        assert!(greeted.unwrap_err().to_string().starts_with(&expected));
    }
}
