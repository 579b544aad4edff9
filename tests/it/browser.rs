//! The page and the report in Chromium. `$MR_PYTHON` must have playwright.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::harness::{MR, until};
use crate::stage::Stage;
use crate::view::assert_says;
use crate::web::python;

/// Closing its input ends it, and Chromium with it.
struct Browser(Child);

impl Browser {
    fn open(url: &str) -> Self {
        let mut command = python();
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser.py"));
        let mut browser = Self(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        browser.ask(url);
        browser
    }

    fn ask(&mut self, line: &str) -> Value {
        writeln!(self.0.stdin.as_mut().unwrap(), "{line}").unwrap();
        let answer = BufReader::new(self.0.stdout.as_mut().unwrap())
            .lines()
            .next();
        serde_json::from_str(&answer.expect("the browser has failed").unwrap()).unwrap()
    }

    fn text(&mut self, id: &str) -> String {
        self.ask(&format!("document.getElementById('{id}').innerText"))
            .as_str()
            .unwrap()
            .into()
    }

    #[track_caller]
    fn shows(&mut self, id: &str, text: &str) {
        until(text, || self.text(id).contains(text).then_some(()));
    }

    /// All that the timeline tells a pointer that sweeps over it.
    fn tips(&mut self) -> String {
        let sweep = "() => {
            const [canvas, tips] = [document.getElementById('timeline'), new Set()];
            for (let offsetY = 0; offsetY < canvas.clientHeight; offsetY += 10) {
                for (let offsetX = 0; offsetX < canvas.clientWidth; offsetX += 2) {
                    canvas.onpointermove({ offsetX, offsetY, clientX: 0, clientY: 0 });
                    tips.add(document.getElementById('tip').textContent);
                }
            }
            return [...tips].join(' | ');
        }";
        self.ask(&sweep.replace('\n', " ")).as_str().unwrap().into()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs chromium and playwright"]
fn the_page_follows_a_job_through_the_death_of_a_worker() {
    let stage = Stage::new("quic");
    stage.hold("map-7");
    let (run, address) = stage.listen("--no-backups --http 0 --report report.html");
    let mut page = Browser::open(&run.says("status page: "));
    page.shows("notes", "Waiting for workers");
    let doomed = stage.worker(&address);
    page.shows("stages", "7 / 8 tasks, 1 running");
    page.shows("notes", "Slow: map 7 (in/7)");
    drop(doomed);
    page.shows("workers", "lost");
    page.shows("failures", "its worker was lost");
    let _heir = stage.worker(&address);
    until("a retry on the timeline", || {
        page.tips().contains(", retry").then_some(())
    });
    stage.release("map-7");
    stage.assert_answer(run);
    page.shows("link", "Ended");
    assert_eq!(page.text("phase"), "succeeded");

    page.ask(&format!("file://{}", stage.path("report.html").display()));
    assert_eq!(page.text("phase"), "succeeded");
    assert_says(&page.tips(), &["straggler\nlost, ", "in/7", "reduce 9"]);
    assert_eq!(page.text("workers").matches("lost").count(), 1);
    assert_says(&page.text("counters"), &["mr.records_out\t208"]);
}

#[test]
#[ignore = "needs chromium and playwright"]
fn a_page_that_opens_before_the_job_is_submitted_waits_for_it() {
    let stage = Stage::new("tcp");
    let mut command = stage.command(MR, "run wc - -o out --listen 127.0.0.1:0 --http 0");
    let mut run = stage.spawn(command.stdin(Stdio::piped()));
    let mut page = Browser::open(&run.says("status page: "));
    page.shows("link", "Starting");
    run.child
        .stdin
        .take()
        .unwrap()
        .write_all(b"word\n")
        .unwrap();
    page.shows("notes", "Waiting for workers");
}

#[test]
#[ignore = "needs chromium and playwright"]
fn a_failed_jobs_report_shows_markup_as_text() {
    const NAME: &str = "odd/<!--<script></script><img src=x onerror=alert(1)>";
    let stage = Stage::new("tcp");
    stage.write(NAME, b"\xff");
    stage.job_fails("wc odd --report report.html", &[NAME]);
    let mut page = Browser::open(&format!("file://{}", stage.path("report.html").display()));
    assert_eq!(page.text("phase"), "failed");
    ["notes", "failures"]
        .iter()
        .for_each(|id| assert_says(&page.text(id), &[NAME]));
    assert_eq!(page.ask("document.images.length"), 0);
}
