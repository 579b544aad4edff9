//! The routes, and who may see them.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use mr_core::Status;
use mr_protocol::{Client, JobSpec};
use subtle::ConstantTimeEq;
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout};

use super::metrics;
use super::page::{self, Page};
use crate::node::blocking;
use crate::view::{self, Document, text};

/// However many ask, the scheduler makes a snapshot at most this often.
const FRESH: Duration = Duration::from_millis(200);
/// An open page asks at least this often.
const ATTENTION: Duration = Duration::from_secs(3);

pub(super) struct Site {
    token: String,
    source: OnceLock<(Client, Option<Arc<JobSpec>>)>,
    latest: Mutex<Option<(Instant, Option<Arc<Status>>)>>,
    /// When a page last asked for the document.
    polled: watch::Sender<Option<Instant>>,
}

impl Site {
    pub(super) fn new() -> Self {
        Self {
            token: page::random(),
            source: OnceLock::new(),
            latest: Mutex::default(),
            polled: watch::Sender::default(),
        }
    }

    pub(super) fn token(&self) -> &str {
        &self.token
    }

    pub(super) fn show(&self, client: Client, job: Option<JobSpec>) {
        self.source.get_or_init(|| (client, job.map(Arc::new)));
    }

    pub(super) fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/", get(page))
            .route("/status.json", get(document))
            .route_layer(from_fn_with_state(self.clone(), guard))
            .route("/metrics", get(metrics))
            .route("/healthz", get(health))
            .with_state(self.clone())
    }

    /// Waits for an open page to ask twice: the second time shows that it has the first answer.
    pub(super) async fn farewell(&self) {
        self.latest.lock().await.take();
        let mut polls = self.polled.subscribe();
        if polls.borrow().is_some_and(|at| at.elapsed() < ATTENTION) {
            let _ = timeout(ATTENTION, async {
                (polls.changed().await, polls.changed().await)
            })
            .await;
        }
    }

    async fn snapshot(&self) -> Option<Arc<Status>> {
        let (client, _) = self.source.get()?;
        let mut latest = self.latest.lock().await;
        if latest.as_ref().is_none_or(|(at, _)| at.elapsed() > FRESH) {
            let status = view::snapshot(client).await;
            *latest = Some((Instant::now(), status.map(Arc::new)));
        }
        latest.as_ref()?.1.clone()
    }

    fn admits(&self, peer: SocketAddr, query: &str) -> bool {
        let token = query
            .split('&')
            .find_map(|pair| pair.strip_prefix("token="))
            .unwrap_or_default();
        peer.ip().to_canonical().is_loopback()
            && token.as_bytes().ct_eq(self.token.as_bytes()).into()
    }
}

async fn guard(
    State(site): State<Arc<Site>>,
    Extension(peer): Extension<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    if !site.admits(peer, request.uri().query().unwrap_or_default()) {
        let advice =
            "Open the URL that mr printed at its start, on its machine or through an ssh tunnel.\n";
        return (StatusCode::FORBIDDEN, advice).into_response();
    }
    let private = [
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
    ];
    (private, next.run(request).await).into_response()
}

async fn page() -> impl IntoResponse {
    let Page { policy, html } = Page::new(None);
    ([(header::CONTENT_SECURITY_POLICY, policy)], Html(html))
}

async fn document(State(site): State<Arc<Site>>) -> Response {
    site.polled.send_replace(Some(Instant::now()));
    let has_started = site.source.get().is_some();
    let Some(status) = site.snapshot().await else {
        // Neither is a fault, and a browser would log an error status as one.
        let state = if has_started {
            "Not leading"
        } else {
            "Starting"
        };
        return (StatusCode::ACCEPTED, state).into_response();
    };
    let job = site.source.get().and_then(|(_, job)| job.clone());
    let json = blocking(move || {
        text::json(&job.map_or_else(
            || Document::new(&status, None),
            |job| Document::of_run(&status, &job),
        ))
    });
    ([(header::CONTENT_TYPE, "application/json")], json.await).into_response()
}

async fn metrics(State(site): State<Arc<Site>>) -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, metrics::CONTENT_TYPE)],
        metrics::render(site.snapshot().await.as_deref()),
    )
}

/// A standby is healthy too: restarting it would help nobody.
async fn health(State(site): State<Arc<Site>>) -> &'static str {
    if site.snapshot().await.is_some() {
        "ok: leading\n"
    } else {
        "ok: not leading\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_takes_both_loopback_and_the_token() {
        let site = Site::new();
        let admits = |peer: &str, query: &str| site.admits(peer.parse().unwrap(), query);
        let query = format!("token={}", site.token);
        for peer in ["127.0.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
            assert!(admits(peer, &query));
            assert!(
                !["", "token=", &query[..query.len() - 1]]
                    .iter()
                    .any(|query| admits(peer, query))
            );
        }
        assert!(!admits("192.0.2.1:1", &query) && !admits("[::ffff:192.0.2.1]:1", &query));
    }
}
