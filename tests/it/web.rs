//! `--http` and `--report`, without a browser.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::Value;

use crate::harness::{Process, Sandbox, names, python, until};
use crate::stage::Stage;
use crate::view::assert_says;

struct Site {
    address: String,
    token: String,
}

impl Site {
    fn of(process: &Process) -> Self {
        let url = process.says("status page: http://");
        let (address, token) = url.split_once("/?token=").unwrap();
        Self {
            address: address.into(),
            token: token.into(),
        }
    }

    /// The whole response to a request such as `GET /`.
    fn ask(&self, request: &str) -> String {
        let mut socket = TcpStream::connect(&self.address).unwrap();
        let mut response = String::new();
        write!(socket, "{request} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        socket.read_to_string(&mut response).unwrap();
        response
    }

    #[track_caller]
    fn get(&self, path: &str) -> String {
        let response = self.ask(&format!("GET {path}"));
        assert!(response.starts_with("HTTP/1.1 200"), "{response}");
        response.split_once("\r\n\r\n").unwrap().1.into()
    }

    #[track_caller]
    fn serves(&self, path: &str, text: &str) -> String {
        until(text, || {
            Some(self.get(path)).filter(|body| body.contains(text))
        })
    }
}

#[test]
fn the_page_is_read_only_and_needs_its_token() {
    let stage = Stage::new("tcp");
    let (run, _) = stage.listen("--http 127.0.0.1:0");
    let site = Site::of(&run);
    for path in [
        "/",
        "/status.json",
        "/?token=",
        &format!("/status.json?token={}0", site.token),
    ] {
        assert_says(
            &site.ask(&format!("GET {path}")),
            &["403 Forbidden", "token"],
        );
    }
    assert_says(&site.ask(&format!("POST /?token={}", site.token)), &["405"]);
    let page = site.ask(&format!("GET /?token={}", site.token));
    assert_says(
        &page,
        &[
            "200 OK",
            "content-security-policy: default-src 'none'",
            "no-referrer",
        ],
    );
    site.serves("/healthz", "ok: leading");
    let document: Value =
        serde_json::from_str(&site.get(&format!("/status.json?token={}", site.token))).unwrap();
    assert_eq!(document["jobs"][0]["maps"]["idle"], 8);
}

#[test]
fn a_standby_answers_that_it_does_not_lead() {
    let stage = Stage::new("tcp");
    let start = || stage.stock("coordinator --listen 127.0.0.1:0 --state state --http 0");
    let leader = start();
    Site::of(&leader).serves("/metrics", "mr_leading 1");
    let standby = start();
    standby.says("standing by");
    let site = Site::of(&standby);
    assert_eq!(site.get("/healthz"), "ok: not leading\n");
    assert_says(&site.get("/metrics"), &["mr_leading 0"]);
    assert_says(
        &site.ask(&format!("GET /status.json?token={}", site.token)),
        &["202", "Not leading"],
    );
    drop(leader);
    site.serves("/healthz", "ok: leading");
}

#[test]
fn the_clock_of_a_job_without_workers_runs() {
    let stage = Stage::new("tcp");
    let (run, address) = stage.listen("--http 0");
    let site = Site::of(&run);
    site.serves("/healthz", "ok: leading");
    until("a second to pass", || {
        let document = site.get(&format!("/status.json?token={}", site.token));
        let document: Value = serde_json::from_str(&document).unwrap();
        (document["jobs"][0]["elapsed_ms"].as_u64()? > 1000).then_some(())
    });
    let content = site.get(&format!("/page.json?token={}", site.token));
    assert_says(&content, &["Waiting for workers"]);
    run.says("map 0%  0/8 tasks, waiting for workers, ");
    let _worker = stage.worker(&address);
    stage.assert_answer(run);
}

#[test]
fn no_earlier_report_passes_for_that_of_a_later_run() {
    let stage = Stage::new("tcp");
    let phase = || {
        let report = std::fs::read_to_string(stage.path("report.html")).unwrap();
        let (_, rest) = report.split_once(r#""phase":""#)?;
        Some(rest.split_once('"')?.0.to_owned())
    };
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken_port = format!("wc in --http {}", taken.local_addr().unwrap());
    for failing in ["wc missing", &taken_port] {
        Sandbox::job(&stage, "wc in --report report.html");
        assert_eq!(phase().unwrap(), "succeeded");
        stage.job_fails(&format!("{failing} --report report.html"), &[]);
        assert_eq!(phase().unwrap(), "failed");
    }

    Sandbox::job(&stage, "wc in --report report.html");
    let (killed, _) = stage.listen("-o other --report report.html");
    drop(killed);
    assert_eq!(phase().unwrap(), "unfinished");
}

#[test]
fn a_wrong_port_or_report_stops_the_run_before_it_starts() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let run = |options: &str| sandbox.mr(&format!("run wc in -o out {options}"));
    run(&format!("--http {}", taken.local_addr().unwrap())).fails(1, &["--http", "in use"]);
    run("--http nonsense").fails(2, &["HOST:PORT"]);
    run("--report in").fails(2, &[".html"]);
    run("--report missing/report.html").fails(1, &["missing/report.html"]);
    assert_eq!(names(&sandbox.path("")), ["in"]);
}

#[test]
#[ignore = "needs prometheus_client"]
fn prometheus_parses_the_metrics_which_hold_no_users_text() {
    const PARSE: &str = "import sys
from prometheus_client.parser import text_string_to_metric_families as parse
for family in parse(sys.argv[1]):
    assert family.type == 'gauge' and family.documentation
    for sample in family.samples:
        print(sample.name, *sample.labels.values(), float(sample.value))";
    let stage = Stage::new("tcp");
    stage.hold("map-7");
    let (run, address) = stage.listen("--no-backups --http 0");
    let _worker = stage.worker(&address);
    let metrics = Site::of(&run).serves("/metrics", r#"mr_map_tasks{state="completed"} 7"#);
    assert!(
        !["puppet", "127.0.0.1", "in/"]
            .iter()
            .any(|text| metrics.contains(text)),
        "{metrics}"
    );
    let parsed = stage
        .spawn(Command::new(python()).args(["-c", PARSE, &metrics]))
        .succeeds()
        .stdout();
    assert_says(
        &parsed,
        &[
            "mr_leading 1.0",
            "mr_jobs map 1.0",
            "mr_workers active 1.0",
            "mr_records read 7.0",
        ],
    );
}
