//! An HTTP proxy on loopback in front of the tests' S3 server. It notes each request, and can spoil it.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// A slow transfer is made of this many pieces, with this pause after each.
const SLOW_PIECES: usize = 30;
const SLOW_PAUSE: Duration = Duration::from_millis(100);

/// The first line and the headers of a request or of an answer.
#[derive(Clone, Debug)]
pub struct Head(pub String);

impl Head {
    fn read(stream: &mut TcpStream) -> io::Result<Self> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            let mut byte = [0];
            stream.read_exact(&mut byte)?;
            head.extend(byte);
        }
        Ok(Self(String::from_utf8(head).unwrap()))
    }

    /// Its bytes, with a header that says that nothing follows on this connection.
    fn as_last(&self) -> Vec<u8> {
        format!("{}\r\nconnection: close\r\n\r\n", self.0.trim_end()).into()
    }

    /// Whether it has this method, and its URL holds `text`.
    pub fn is(&self, method: &str, text: &str) -> bool {
        let line = self.0.lines().next().unwrap();
        line.starts_with(method) && line.contains(text)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.0.lines().filter_map(|line| line.split_once(": "));
        let (_, value) = headers.find(|(found, _)| found.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    pub fn body_len(&self) -> usize {
        self.header("content-length")
            .map_or(0, |len| len.parse().unwrap())
    }
}

/// What the proxy does with a request.
pub enum Treatment {
    Pass,
    /// Resets the connection before the server hears of the request.
    ResetBefore,
    /// Resets the connection after the request has taken effect.
    ResetAfter,
    /// Takes three seconds over the longer of the request and its answer.
    Slow,
    /// Sends half of the answer, and then nothing until the client hangs up.
    Stall,
    /// Answers in the server's place. `head` is a status, and perhaps lines of headers.
    Answer {
        head: &'static str,
        body: &'static str,
    },
}

pub struct Proxy {
    pub url: String,
    requests: Arc<Mutex<Vec<Head>>>,
}

impl Proxy {
    pub fn start(treat: impl FnMut(&Head) -> Treatment + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = proxy.requests.clone();
        let treat = Mutex::new(treat);
        let note_and_treat = move |request: &Head| {
            requests.lock().unwrap().push(request.clone());
            treat.lock().unwrap()(request)
        };
        thread::spawn(move || {
            thread::scope(|scope| {
                for client in listener.incoming().flatten() {
                    scope.spawn(|| serve(client, &note_and_treat));
                }
            });
        });
        proxy
    }

    pub fn requests(&self) -> Vec<Head> {
        self.requests.lock().unwrap().clone()
    }

    /// How many requests had this method and a URL that holds `text`.
    pub fn count(&self, method: &str, text: &str) -> usize {
        let requests = self.requests();
        requests.iter().filter(|it| it.is(method, text)).count()
    }
}

/// Serves one request, and closes the connection.
fn serve(mut client: TcpStream, treat: impl Fn(&Head) -> Treatment) -> io::Result<()> {
    let request = Head::read(&mut client)?;
    let treatment = treat(&request);
    let is_slow = matches!(treatment, Treatment::Slow);

    // Closing a socket that holds unread bytes resets it, so the body's last byte is only looked at.
    let mut body = vec![0; request.body_len()];
    if let Some((last, most)) = body.split_last_mut() {
        for piece in most.chunks_mut(request.body_len().div_ceil(SLOW_PIECES)) {
            client.read_exact(piece)?;
            pause_if(is_slow);
        }
        client.peek(std::slice::from_mut(last))?;
    }
    let answer = match treatment {
        Treatment::ResetBefore => return Ok(()),
        Treatment::ResetAfter => return forward(&request, &body).map(drop),
        Treatment::Answer { head, body } => {
            let len = body.len();
            format!("HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {len}\r\n\r\n{body}")
                .into()
        }
        _ => forward(&request, &body)?,
    };
    if !body.is_empty() {
        client.read_exact(&mut [0])?;
    }
    if let Treatment::Stall = treatment {
        client.write_all(&answer[..answer.len() / 2])?;
        return client.read_to_end(&mut Vec::new()).map(drop);
    }
    for piece in answer.chunks(answer.len().div_ceil(SLOW_PIECES).max(1)) {
        client.write_all(piece)?;
        pause_if(is_slow && body.is_empty());
    }
    Ok(())
}

fn pause_if(is_slow: bool) {
    if is_slow {
        thread::sleep(SLOW_PAUSE);
    }
}

fn forward(request: &Head, body: &[u8]) -> io::Result<Vec<u8>> {
    let endpoint = std::env::var("AWS_ENDPOINT_URL").expect("run this through .ci/with-s3");
    let mut server = TcpStream::connect(endpoint.trim_start_matches("http://"))?;
    server.write_all(&[&request.as_last(), body].concat())?;
    let head = Head::read(&mut server)?;
    let mut answer = head.as_last();
    // The server does not always hang up when it is asked to, so the stated length counts.
    let len = if head.header("transfer-encoding").is_some() {
        u64::MAX
    } else if request.is("HEAD", "") {
        0
    } else {
        head.body_len() as u64
    };
    server.take(len).read_to_end(&mut answer)?;
    Ok(answer)
}
