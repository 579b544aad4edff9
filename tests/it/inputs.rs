//! Files as people have them.

use std::fs;
use std::io::Write;

use rustix::process::{Signal, kill_process};

use crate::harness::{MR, Sandbox, names, until};
use crate::stage::children;

fn compress(extension: &str, text: &[u8]) -> Vec<u8> {
    match extension {
        "gz" => {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            encoder.write_all(text).unwrap();
            encoder.finish().unwrap()
        }
        "bz2" => {
            let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
            encoder.write_all(text).unwrap();
            encoder.finish().unwrap()
        }
        _ => zstd::encode_all(text, 0).unwrap(),
    }
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn line_ends_and_marks_give_the_plain_result_at_any_split_size() {
    let sandbox = Sandbox::new();
    let forms = [
        "b\r\né\r\na\r\n".into(),
        "b\né\na".into(),
        "\u{feff}b\né\na\n".into(),
        utf16("\u{feff}b\r\né\r\na\r\n", u16::to_le_bytes),
        utf16("\u{feff}b\né\na", u16::to_be_bytes),
    ];
    for form in forms {
        sandbox.write("in", &form);
        for size in [1, 2, 3, 5, 99] {
            assert_eq!(
                sandbox.job(&format!("sort in --split-size {size} --reducers 2")),
                "a\nb\né\n",
                "{form:?} {size}"
            );
        }
        assert_eq!(sandbox.job("grep ^[ab]$ in"), "b\na\n");
        assert_eq!(sandbox.job("grep -v ^[ab]$ in --verbose"), "é\n");
    }
}

#[test]
fn a_lone_return_is_data_and_files_are_not_joined() {
    let sandbox = Sandbox::new();
    sandbox.write("in/1", "a\rb\nc");
    sandbox.write("in/2", "d\n");
    assert_eq!(sandbox.job("sort in"), "a\rb\nc\nd\n");
}

#[test]
fn other_encodings_pass_as_bytes_or_need_naming() {
    let sandbox = Sandbox::new();
    sandbox.write("latin", b"tea\ncaf\xe9\n");
    sandbox.mr("run sort latin -o sorted").succeeds();
    assert_eq!(sandbox.output_bytes("sorted"), b"caf\xe9\ntea\n");
    sandbox.job_fails("wc latin --split-size 3", &["latin, line 2", "--encoding"]);
    assert_eq!(
        sandbox.job("wc latin --encoding latin-1"),
        "café 1\ntea 1\n"
    );
    assert_eq!(sandbox.job("wc latin --skip-bad 1"), "tea 1\n");
    sandbox.job_fails(
        "sort latin --encoding shift_jis",
        &["latin", "not Shift_JIS"],
    );
    sandbox.write("cut", &utf16("\u{feff}words", u16::to_le_bytes)[..7]);
    sandbox.job_fails("sort cut", &["cut", "not UTF-16LE"]);
    sandbox.write("wide", utf16("some words", u16::to_le_bytes));
    sandbox.job_fails("wc wide", &["wide", "--encoding utf-16le"]);
    assert_eq!(
        sandbox.job("wc wide --encoding utf-16le"),
        "some 1\nwords 1\n"
    );
}

#[test]
fn empty_inputs_succeed() {
    let sandbox = Sandbox::new();
    sandbox.write("empty", "");
    fs::create_dir(sandbox.path("nothing")).unwrap();
    for job in ["wc", "sort --reducers 3", "grep x", "sum --key a --value b"] {
        assert_eq!(sandbox.job(&format!("{job} empty empty")), "");
        assert_eq!(sandbox.job(&format!("{job} nothing")), "");
    }
}

#[test]
fn a_long_line_is_read_whole_and_one_past_the_limit_is_refused() {
    let sandbox = Sandbox::new();
    let line = "x".repeat(50_000_000);
    sandbox.write("long", format!("y\n{line}\nw\n"));
    assert!(sandbox.job("sort long --memory 16M") == format!("w\n{line}\ny\n"));
    fs::File::options()
        .write(true)
        .open(sandbox.write("endless", "first\n"))
        .unwrap()
        .set_len(300 << 20)
        .unwrap();
    sandbox.job_fails(
        "grep first endless --whole-files",
        &["endless", "byte 6", "256 MiB"],
    );
}

#[test]
fn compressed_files_give_all_their_members_or_an_error() {
    let sandbox = Sandbox::new();
    for extension in ["gz", "zst", "bz2"] {
        let members = [
            compress(extension, b"b\r\n"),
            compress(extension, "a\n".repeat(999).as_bytes()),
        ]
        .concat();
        for name in [format!("in.{extension}"), "unnamed".into()] {
            sandbox.write(&name, &members);
            assert_eq!(
                sandbox.job(&format!("wc {name} --split-size 7")),
                "a 999\nb 1\n"
            );
        }
        let name = format!("bad.{extension}");
        let flipped: Vec<u8> = members
            .iter()
            .enumerate()
            .map(|(at, byte)| byte ^ u8::from(at == 0))
            .collect();
        for bad in [&members[..members.len() - 3], &flipped] {
            sandbox.write(&name, bad);
            sandbox.job_fails(&format!("wc {name}"), &[&name, "damaged"]);
        }
    }
}

#[test]
fn compressed_output_is_the_next_input() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "b\na\n");
    for (format, name) in [("gzip", "mr-out-0.gz"), ("zstd", "mr-out-0.zst")] {
        sandbox
            .mr(&format!("run sort in -o {format} --compress {format}"))
            .succeeds();
        assert_eq!(names(&sandbox.path(format)), ["_SUCCESS", name]);
        assert_eq!(sandbox.job(&format!("sort {format}")), "a\nb\n");
    }
}

#[test]
fn folders_patterns_links_and_odd_names() {
    let sandbox = Sandbox::new();
    for name in [
        "in/a.txt",
        "in/deep/é [1]$.txt",
        "in/.hidden",
        "in/_meta/b.txt",
    ] {
        sandbox.write(name, "word\n");
    }
    std::os::unix::fs::symlink("in/a.txt", sandbox.path("link")).unwrap();
    assert_eq!(
        sandbox.job("index in link"),
        "word 3 in/a.txt,in/deep/é [1]$.txt,link\n"
    );
    assert_eq!(sandbox.job("index in/*.txt"), "word 1 in/a.txt\n");
    sandbox.job_fails("index in/*.csv", &["in/*.csv"]);
}

#[test]
fn pipes_are_read() {
    let sandbox = Sandbox::new();
    let mut shell = sandbox.command("bash", "-c");
    sandbox
        .spawn(shell.args([r#"echo one two | "$0" run index - <(echo two) -o out"#, MR]))
        .succeeds();
    assert!(
        sandbox
            .output("out")
            .starts_with("one 1 -\ntwo 2 -,/dev/fd/")
    );
    sandbox.assert_tidy();
}

#[test]
fn a_file_that_changes_during_the_job_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "before\n");
    let mut run = sandbox.mr("run wc in -o out --listen 127.0.0.1:0");
    run.says("waiting for workers");
    sandbox.write("in", "after!\n");
    let _worker = sandbox.mr(&format!("worker --coordinator {}", run.address()));
    run.fails(1, &["input in changed"]);
}

#[test]
fn small_files_share_tasks_and_keep_their_names() {
    let sandbox = Sandbox::new();
    (0..3000).for_each(|n| {
        drop(sandbox.write(
            &format!("in/{n}"),
            if n == 1234 { "all rare" } else { "all" },
        ))
    });
    let run = mr::Run::new(mr::jobs::Index)
        .input(sandbox.path("in"))
        .output(sandbox.path("out"));
    assert!(run.slots(2).run().unwrap().status.stages[0].tasks.total() < 20);
    assert!(
        sandbox.output("out").starts_with("all 3000 ")
            && sandbox.output("out").ends_with("in/1234\n")
    );
}

#[test]
fn returns_alone_are_line_ends_and_marks_are_parts_of_words() {
    let sandbox = Sandbox::new();
    sandbox.write("mac", "b\ra\r");
    assert_eq!(sandbox.job("sort mac"), "a\nb\n");
    sandbox.write("hindi", "नमस्ते दुनिया cafe\u{301}s\n");
    assert_eq!(sandbox.job("wc hindi"), "cafe\u{301}s 1\nदुनिया 1\nनमस्ते 1\n");
}

#[test]
fn the_members_of_an_archive_are_files_with_names() {
    let sandbox = Sandbox::new();
    sandbox.write("h/a.txt", "hello world");
    sandbox.write("h/b.txt", b"hello\ncaf\xe9\n");
    sandbox.write("plain.txt", "world\n");
    sandbox
        .spawn(&mut sandbox.command("tar", "czf h.tar.gz h"))
        .succeeds();
    sandbox.job_fails("wc h.tar.gz", &["h.tar.gz/h/b.txt, line 2"]);
    assert_eq!(
        sandbox.job("wc h.tar.gz --skip-bad 1"),
        "hello 2\nworld 1\n"
    );
    assert_eq!(
        sandbox.job("index h.tar.gz plain.txt --skip-bad 1"),
        "hello 2 h.tar.gz/h/a.txt,h.tar.gz/h/b.txt\nworld 2 h.tar.gz/h/a.txt,plain.txt\n"
    );
}

#[test]
fn what_is_not_text_is_never_searched_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write("part-0.snappy", b"\0\0\0\x06\0\0\0\x08\x06\x14hello\n");
    sandbox.job_fails("grep hello part-0.snappy", &["part-0.snappy", "Snappy"]);
    sandbox.write(
        "part-0.deflate",
        b"x\x9c\xcbH\xcd\xc9\xc9\xe7\x02\0\x08K\x02\x1f",
    );
    assert_eq!(sandbox.job("grep hello part-0.deflate"), "hello\n");
}

#[test]
fn an_option_that_the_job_would_ignore_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    for (job, option) in [
        ("grep a", "--skip-bad"),
        ("sort", "--skip-bad"),
        ("wc", "--delimiter"),
        ("sort", "--delimiter"),
    ] {
        sandbox
            .mr(&format!("run {job} in -o out {option} 1"))
            .fails(2, &[option]);
    }
}

#[test]
fn tasks_can_be_a_number_of_lines() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n".repeat(25));
    assert_eq!(sandbox.job("grep a in --split-lines 10"), "a\n".repeat(25));
    let size = |name| fs::read(sandbox.path("out").join(name)).unwrap().len();
    assert_eq!(
        Vec::from_iter(names(&sandbox.path("out")).iter().map(size)),
        [0, 20, 20, 10]
    );
}

#[test]
fn one_ordered_compressed_file_is_sorted_into_even_parts() {
    let sandbox = Sandbox::new();
    let text: String = (0..400_000).map(|line| format!("{line:09}\n")).collect();
    sandbox.write("in.gz", compress("gz", text.as_bytes()));
    assert!(sandbox.job("sort in.gz --reducers 4") == text);
    for part in 0..4 {
        let len = fs::read(sandbox.path(&format!("out/mr-out-{part}")))
            .unwrap()
            .len();
        assert!(
            (700_000..1_300_000).contains(&len),
            "part {part} has {len} bytes"
        );
    }
}

#[test]
fn one_large_compressed_file_is_mapped_by_many_tasks() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(1);
    let text: String = (0..150_000)
        .map(|_| format!("{:x}\r\n", random.u64(..)))
        .collect();
    let in_members = text
        .as_bytes()
        .chunks(65_280)
        .flat_map(|member| compress("gz", member));
    sandbox.write("members.gz", Vec::from_iter(in_members));
    sandbox.write("whole.zst", compress("zst", text.as_bytes()));
    for job in [
        "members.gz --slots 4",
        "whole.zst --slots 4 --split-size 200K",
        "whole.zst --slots 2 --workers 2 --split-size 200K",
    ] {
        assert!(sandbox.job(&format!("grep . {job}")) == text.replace('\r', ""));
        let is_filled =
            |name: &&String| sandbox.path("out").join(name).metadata().unwrap().len() > 0;
        assert!(
            names(&sandbox.path("out")).iter().filter(is_filled).count() >= 4,
            "{job}"
        );
    }
    assert!(sandbox.job("grep . whole.zst --slots 4") == text.replace('\r', ""));
    let stored = compress("zst", text.as_bytes());
    sandbox.write("cut.zst", &stored[..stored.len() - 9]);
    sandbox.job_fails("wc cut.zst --slots 4", &["cut.zst", "cut short"]);
}

/// The second half of the maps wait, so that the text which they need dies with its worker.
#[test]
fn a_decoded_file_survives_the_death_of_its_worker_and_of_its_run() {
    let sandbox = Sandbox::new();
    let text: String = (0..200_000).map(|line| format!("{line}\n")).collect();
    sandbox.write("in.gz", compress("gz", text.as_bytes()));
    sandbox.write("plain", "last\n");
    let [hold, held] = ["hold", "held"].map(|name| sandbox.path(name).display().to_string());
    let mapper = format!(
        "read first; if [ $first -gt 100000 ]; then touch {held}; while [ -e {hold} ]; do sleep 0.02; done; fi; echo $first; cat"
    );
    for options in ["--workers 1", "--state state"] {
        let start = || {
            let arguments = format!(
                "run stream in.gz plain -o out --overwrite --split-size 50K --slots 4 {options}"
            );
            sandbox.spawn(sandbox.command(MR, &arguments).args(["--mapper", &mapper]))
        };
        sandbox.write("hold", "");
        let mut run = start();
        until("a late map", || fs::remove_file(&held).ok());
        if let [worker] = children(&run)[..]
            && options == "--workers 1"
        {
            kill_process(worker, Signal::KILL).unwrap();
        } else {
            run.signal(Signal::TERM);
            run.wait();
            run = start();
        }
        fs::remove_file(&hold).unwrap();
        run.succeeds();
        assert!(
            sandbox.output("out") == format!("{text}last\n"),
            "{options}"
        );
        assert!(names(&sandbox.path("out")).len() > 5);
        let _ = fs::remove_file(&held);
    }
}
