//! The manual's `console` blocks print what they show, and its links and options exist.

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::{MR, Sandbox, names};

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = names(&root.join("docs"))
        .into_iter()
        .filter(|name| name.ends_with(".md"));
    let paths = docs
        .map(|name| root.join("docs").join(name))
        .chain(["README.md", "ARCHITECTURE.md", "CONTRIBUTING.md"].map(|name| root.join(name)));
    paths
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

#[test]
fn sessions_print_what_they_show() {
    let search_path = format!(
        "{}:{}",
        Path::new(MR).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    for (page, text) in pages() {
        let blocks = text
            .split("```console\n")
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap());
        let (commands, shown): (Vec<_>, Vec<_>) = blocks
            .flat_map(str::lines)
            .partition(|line| line.starts_with("$ "));
        let sandbox = Sandbox::new();
        let script = commands
            .iter()
            .map(|line| &line[2..])
            .collect::<Vec<_>>()
            .join("\n");
        let mut shell = sandbox.spawn(
            sandbox
                .command("bash", "-ec")
                .arg(script)
                .env("PATH", &search_path)
                .env("LC_ALL", "C"),
        );
        assert_eq!(
            shell.succeeds().stdout().lines().collect::<Vec<_>>(),
            shown,
            "{}",
            page.display()
        );
    }
}

#[test]
fn links_lead_somewhere() {
    for (page, text) in pages() {
        let links = text
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_anchor = || {
                let slug = |heading: &str| {
                    heading
                        .trim_start_matches(['#', ' '])
                        .to_lowercase()
                        .replace(' ', "-")
                        .replace(['`', ','], "")
                };
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && slug(line) == anchor)
            };
            assert!(
                target.exists() && (anchor.is_empty() || has_anchor()),
                "{}: {link}",
                page.display()
            );
        }
    }
}

#[test]
fn every_option_is_in_the_manual() {
    let sandbox = Sandbox::new();
    let manual = pages()
        .into_iter()
        .map(|(_, text)| text)
        .collect::<String>();
    for command in [
        "run sum",
        "run group",
        "run join",
        "run sort",
        "run stream",
        "worker",
        "coordinator",
        "status",
    ] {
        let help = sandbox.mr(&format!("{command} --help")).succeeds().stdout();
        let words = help.split(|c: char| !c.is_ascii_lowercase() && c != '-');
        words
            .filter(|word| word.starts_with("--"))
            .for_each(|option| assert!(manual.contains(option), "{command} {option}"));
    }
}
