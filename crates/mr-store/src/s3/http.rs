//! The HTTP client under object_store, with deadlines on progress in place of one on each request.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::TryStreamExt;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{ClientConfigKey, ClientOptions};
use reqwest::Method;
use reqwest::header::CONTENT_LENGTH;

/// How long a server may be silent, unless `AWS_READ_TIMEOUT` says otherwise.
pub(super) const SILENCE_LIMIT: Duration = Duration::from_secs(30);

/// An upload's progress is hidden in the buffers of the system and of proxies, so the wait for its
/// answer grows by a second for each so many bytes. If the bytes stop moving altogether, the system
/// ends the connection sooner: reqwest sets `TCP_USER_TIMEOUT` to 30 s.
const SLOWEST_UPLOAD_BYTES_PER_SECOND: usize = 16 << 10;

/// The most memory that is set aside for an answer on the word of its header.
const LARGEST_RESERVATION: usize = 1 << 30;

/// Makes the HTTP clients of one bucket.
#[derive(Clone, Debug, Default)]
pub(super) struct Connector {
    has_had_an_answer: Arc<AtomicBool>,
    named_region: Arc<OnceLock<String>>,
}

impl Connector {
    /// Whether a server has answered with anything but an error of its own.
    pub(super) fn has_had_an_answer(&self) -> bool {
        self.has_had_an_answer.load(Ordering::Relaxed)
    }

    /// The region in which a refusal said that the bucket is.
    pub(super) fn named_region(&self) -> Option<String> {
        self.named_region.get().cloned()
    }

    fn note_answer(&self, response: &HttpResponse) {
        if !response.status().is_server_error() {
            self.has_had_an_answer.store(true, Ordering::Relaxed);
        }
        // The region becomes a part of a host's name.
        let is_plain = |region: &str| {
            region
                .bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        if !response.status().is_success()
            && let Some(header) = response.headers().get("x-amz-bucket-region")
            && let Ok(region) = header.to_str()
            && is_plain(region)
        {
            self.named_region.get_or_init(|| region.into());
        }
    }
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let silence_limit = match options.get_config_value(&ClientConfigKey::ReadTimeout) {
            None => SILENCE_LIMIT,
            Some(text) => {
                humantime::parse_duration(&text).map_err(|error| object_store::Error::Generic {
                    store: "AWS_READ_TIMEOUT",
                    source: error.into(),
                })?
            }
        };
        let options = options
            .clone()
            .with_timeout_disabled()
            .with_read_timeout_disabled();
        Ok(HttpClient::new(PatientClient {
            inner: ReqwestConnector::default().connect(&options)?,
            silence_limit,
            connector: self.clone(),
        }))
    }
}

#[derive(Debug)]
struct PatientClient {
    inner: HttpClient,
    silence_limit: Duration,
    connector: Connector,
}

#[async_trait]
impl HttpService for PatientClient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // object_store repeats a conditional write or a POST only after an error of the kind
        // `Request`. This crate sends nothing that is unsafe to repeat, even if it took effect.
        self.exchange(request)
            .await
            .map_err(|error| match error.kind() {
                HttpErrorKind::InvalidRequest | HttpErrorKind::Connect => error,
                _ => HttpError::new(HttpErrorKind::Request, error),
            })
    }
}

impl PatientClient {
    /// Receives the whole answer, so that a fault within its body is retried like any other.
    async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let has_body = request.method() != Method::HEAD;
        let upload_seconds = request.body().content_length() / SLOWEST_UPLOAD_BYTES_PER_SECOND;
        let limit = self.silence_limit + Duration::from_secs(upload_seconds as u64);
        let response = within(limit, self.inner.execute(request)).await?;
        self.connector.note_answer(&response);
        if !has_body {
            return Ok(response);
        }

        let (head, body) = response.into_parts();
        let stated_len = head
            .headers
            .get(CONTENT_LENGTH)
            .and_then(|len| len.to_str().ok()?.parse().ok());
        let mut bytes = Vec::with_capacity(LARGEST_RESERVATION.min(stated_len.unwrap_or(0)));
        let mut pieces = body.bytes_stream();
        while let Some(piece) = within(self.silence_limit, pieces.try_next()).await? {
            bytes.extend_from_slice(&piece);
        }
        Ok(HttpResponse::from_parts(head, bytes.into()))
    }
}

async fn within<T>(
    limit: Duration,
    step: impl Future<Output = Result<T, HttpError>>,
) -> Result<T, HttpError> {
    tokio::time::timeout(limit, step).await.map_err(|_| {
        let reason = format!("the server sent nothing for {limit:?}");
        HttpError::new_boxed(HttpErrorKind::Timeout, reason.into())
    })?
}
