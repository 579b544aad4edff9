//! The page as one self-contained file.

use std::time::{Duration, SystemTime};

use serde_json::json;

use super::content::Content;
use crate::freshness::STALE_AFTER;
use crate::text;

/// The pause between an answer and the page's next request.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

const STYLE: &str = include_str!("page/style.css");
const BODY: &str = include_str!("page/body.html");
const SCRIPT: &str = concat!(
    include_str!("page/dom.js"),
    include_str!("page/stages.js"),
    include_str!("page/timeline.js"),
    include_str!("page/show.js"),
    include_str!("page/main.js")
);

pub(super) struct Page {
    /// Its Content-Security-Policy, which lets nothing run or load but what is built in.
    pub(super) policy: String,
    pub(super) html: String,
}

impl Page {
    /// With its content the page is a report. Without, it keeps asking its server for that.
    pub(super) fn new(content: Option<&Content>) -> Self {
        let nonce = random_token();
        let server = match content {
            Some(_) => "'none'",
            None => "'self'",
        };
        let policy = format!(
            "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; \
             connect-src {server}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        );
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let saved =
            content.map(|content| json!({"at": now.as_millis() as u64, "content": content}));
        // With no `<` in it, no text can end the element that holds it.
        let json = text::json(&saved).replace('<', "\\u003c");
        let timing = format!(
            "const POLL_MILLIS = {};\nconst STALE_AFTER_MILLIS = {};\n",
            POLL_INTERVAL.as_millis(),
            // The script counts from a request, which starts one pause after the last answer.
            (STALE_AFTER - POLL_INTERVAL).as_millis()
        );
        let html = format!(
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>mr</title>
<link rel="icon" href="data:,">
<style nonce="{nonce}">{STYLE}</style>
{BODY}
<script id="saved" type="application/json">{json}</script>
<script type="module" nonce="{nonce}">{timing}{SCRIPT}</script>
</html>
"#
        );
        Self { policy, html }
    }
}

/// 128 bits that nobody can guess, in hexadecimal.
pub(super) fn random_token() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system provides random numbers");
    format!("{:032x}", u128::from_le_bytes(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_script_gets_its_timing() {
        let html = Page::new(None).html;
        assert!(html.contains("const POLL_MILLIS = 500;\nconst STALE_AFTER_MILLIS = 2500;\n"));
    }

    #[test]
    fn a_users_text_cannot_end_the_element_that_holds_it() {
        let content = Content::of_bare_run("wc", "failed", "</script><!--");
        let html = Page::new(Some(&content)).html;
        assert!(html.contains(r"\u003c/script>\u003c!--"));
        assert!(!html.contains("</script><!--"));
    }
}
