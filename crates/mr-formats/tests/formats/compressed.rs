//! Compressed files and archives, whole and damaged.

use mr_formats::{BlockSource, Feed, LineNumbers, PieceKind, SampleReader, Splitting};

use crate::files::{compress, one_file, read, read_all, read_splits, readers, splits};

const EXTENSIONS: [&str; 5] = ["gz", "zst", "bz2", "xz", "deflate"];

/// Rows of two lines each, in order, that do not compress too well.
fn table(rows: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let rows =
        (0..rows).map(|row| format!("{row:06},\"{:x}\n{:x}\"\n", random.u64(..), random.u16(..)));
    rows.collect()
}

fn in_members(extension: &str, text: &str, member_bytes: usize) -> Vec<u8> {
    text.as_bytes()
        .chunks(member_bytes)
        .flat_map(|member| compress(extension, member))
        .collect()
}

fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, contents) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        archive.append_data(&mut header, path, *contents).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn one_large_file_is_shared_among_tasks() {
    let text = format!("id,note\n{}", table(40_000));
    for feed in [Feed::Lines, Feed::Table { header: true }] {
        let expected = read(&one_file("in.csv", &text, feed), Splitting::WholeFiles).unwrap();
        for (extension, member_bytes, kind) in [
            ("gz", 60_000, PieceKind::Members),
            ("zst", 333_333, PieceKind::Members),
            ("bz2", 300_000, PieceKind::Members),
            ("gz", usize::MAX, PieceKind::Decoded),
            ("zst", usize::MAX, PieceKind::Decoded),
        ] {
            let stored = in_members(extension, &text, member_bytes);
            let splitting = Splitting::Size(stored.len() as u64 / 4);
            let inputs = one_file(&format!("in.csv.{extension}"), stored, feed);
            assert_eq!(splits(&inputs, splitting)[0].0[0].kind, kind);
            let found = read_splits(&inputs, splitting).unwrap();
            assert!(
                found.iter().filter(|rows| !rows.is_empty()).count() >= 3,
                "{extension}"
            );
            assert!(
                found.concat() == expected,
                "{extension} in members of {member_bytes}"
            );
        }
    }
}

#[test]
fn lines_keep_their_numbers_in_every_piece() {
    let text: String = (1..200_000).map(|line| format!("line {line}\n")).collect();
    for member_bytes in [100_000, usize::MAX] {
        let inputs = one_file("-", in_members("gz", &text, member_bytes), Feed::Lines);
        let mut readers = readers(&inputs, Splitting::Size(inputs.files[0].len / 3)).unwrap();
        readers[1].next_file().unwrap();
        let block = readers[1].next_block().unwrap().unwrap();
        let number = LineNumbers::new(&inputs).describe(0, block.position, 0);
        assert!(number != "line 1" && block.bytes.starts_with(format!("{number}\n").as_bytes()));
    }
}

#[test]
fn a_member_stored_within_a_member_is_never_read_as_one() {
    let inner = compress("gz", table(2000).as_bytes());
    let mut outer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    std::io::Write::write_all(&mut outer, &[&b"text\n"[..], &inner].concat()).unwrap();
    let inputs = one_file("in.gz", outer.finish().unwrap(), Feed::Lines);
    let whole = read(&inputs, Splitting::WholeFiles).unwrap();
    match read(&inputs, Splitting::Size(10)) {
        Ok(lines) => assert!(lines == whole),
        Err(error) => assert!(error.contains("--whole-files"), "{error}"),
    }
}

#[test]
fn a_sample_covers_all_of_an_ordered_file() {
    let text = table(100_000);
    for (extension, member_bytes) in [("gz", usize::MAX), ("zst", usize::MAX), ("gz", 60_000)] {
        let stored = in_members(extension, &text, member_bytes);
        let inputs = one_file(
            &format!("in.csv.{extension}"),
            stored,
            Feed::Table { header: false },
        );
        let sample = read_all(&mut SampleReader::new(
            &inputs,
            &splits(&inputs, Splitting::Auto),
            4,
        ))
        .unwrap();
        let median = &*sample[sample.len() / 2];
        assert!(
            sample.len() < 20_000 && ("040".."060").contains(&median),
            "{median}"
        );
    }
}

#[test]
fn each_kind_is_known_by_its_first_bytes_and_may_be_joined() {
    for extension in EXTENSIONS {
        let joined = in_members(extension, "one\ntwo\n", 5);
        let twice = compress("gz", &joined);
        for stored in [joined, twice] {
            assert_eq!(
                read(&one_file("-", stored, Feed::Lines), Splitting::Size(9)).unwrap(),
                ["one", "two"]
            );
        }
    }
}

#[test]
fn padding_skippable_frames_and_long_windows_are_read() {
    let padded = [compress("gz", b"a\n"), vec![0; 9999]].concat();
    let as_pzstd = [
        b"\x50\x2a\x4d\x18\x04\0\0\0size".to_vec(),
        compress("zst", b"a\n"),
    ]
    .concat();
    let mut long = zstd::Encoder::new(Vec::new(), 1).unwrap();
    long.window_log(31).unwrap();
    std::io::Write::write_all(&mut long, b"a\n").unwrap();
    for stored in [padded.clone(), as_pzstd, long.finish().unwrap()] {
        assert_eq!(
            read(&one_file("-", stored, Feed::Lines), Splitting::Auto).unwrap(),
            ["a"]
        );
    }
    let with_a_hole = [padded, compress("gz", b"b\n")].concat();
    assert!(read(&one_file("-", with_a_hole, Feed::Lines), Splitting::Auto).is_err());
}

#[test]
fn damage_fails_by_name_or_changes_nothing() {
    let text = table(9);
    let lines = Vec::from_iter(text.lines());
    for extension in EXTENSIONS {
        let name = format!("in.{extension}");
        let stored = compress(extension, text.as_bytes());
        let read = |stored: &[u8]| read(&one_file(&name, stored, Feed::Lines), Splitting::Auto);
        for at in 0..stored.len() {
            assert!(
                read(&stored[..at]).is_err_and(|error| error.contains(&name)),
                "{name} cut at {at}"
            );
            let mut flipped = stored.clone();
            flipped[at] ^= 4;
            assert!(
                read(&flipped).ok().is_none_or(|found| found == lines),
                "{name} flipped at {at}"
            );
        }
    }
}

#[test]
fn the_members_of_an_archive_are_files() {
    let long_name = format!("{}/b.tsv.gz", "deep".repeat(40));
    let stored = archive(&[
        ("./a.csv", b"k,v\na,1"),
        ("._a.csv", b"\0\x05\x16\x07"),
        (&long_name, &compress("gz", b"k\tv\nb\t2\n")),
        ("inner.tar", &archive(&[("c.csv", b"k,v\nc,3\n")])),
    ]);
    for (name, stored) in [("in.tgz", compress("gz", &stored)), ("-", stored)] {
        let inputs = one_file(name, stored, Feed::Table { header: true });
        for splitting in [Splitting::Auto, Splitting::Size(99), Splitting::Lines(1)] {
            assert_eq!(read(&inputs, splitting).unwrap(), ["a|1", "b|2", "c|3"]);
        }
    }
}

#[test]
fn an_archive_that_is_cut_short_fails() {
    let stored = archive(&[("a", &[b'a'; 700]), ("b", b"b\n")]);
    for len in (1..stored.len() - 512).step_by(64).chain([512, 1536, 2560]) {
        let read = read(
            &one_file("in.tar", &stored[..len], Feed::Lines),
            Splitting::Auto,
        );
        assert!(
            read.is_err_and(|error| error.contains("in.tar") && error.contains("cut short")),
            "{len}"
        );
    }
}

#[test]
fn other_formats_are_refused_by_name() {
    let hadoop_block = b"\0\0\0\x06\0\0\0\x08\x06\x14hello\n";
    for (name, stored, format) in [
        ("part-0.snappy", &hadoop_block[..], "Snappy"),
        ("part-0.lz4", hadoop_block, "LZ4"),
        ("-", hadoop_block, "as Hadoop writes it"),
        ("-", b"Obj\x01\x04\x14avro.codec", "Avro"),
        ("-", b"ORC\x11\0\0\n\x06", "ORC"),
        ("-", b"SEQ\x06\x19org.apache.hadoop.io.Text", "SequenceFile"),
        ("in.gz", &compress("gz", b"PK\x03\x04\x14\0"), "zip"),
    ] {
        let error = read(&one_file(name, stored, Feed::Blocks), Splitting::Auto).unwrap_err();
        assert!(error.contains(format), "{error}");
    }
    for text in ["ORCHID\n", "x\u{680} is text\n"] {
        assert_eq!(
            read(&one_file("hosts.br", text, Feed::Blocks), Splitting::Auto)
                .unwrap()
                .len(),
            1
        );
    }
}

#[test]
fn bgzf_that_is_cut_between_blocks_fails() {
    let block = |text: &[u8]| {
        let builder = flate2::GzBuilder::new().extra(*b"BC\x02\0\x1b\0");
        let mut encoder = builder.write(Vec::new(), flate2::Compression::default());
        std::io::Write::write_all(&mut encoder, text).unwrap();
        encoder.finish().unwrap()
    };
    let read = |stored| read(&one_file("in.gz", stored, Feed::Lines), Splitting::Auto);
    assert_eq!(read([block(b"a\n"), block(b"")].concat()).unwrap(), ["a"]);
    assert!(read(block(b"a\n")).unwrap_err().contains("cut short"));
}

#[test]
fn only_a_job_that_is_slower_than_decoding_waits_for_it() {
    let mut inputs = one_file(
        "in.zst",
        compress("zst", table(40_000).as_bytes()),
        Feed::Lines,
    );
    let kind = |inputs: &_| splits(inputs, Splitting::Auto)[0].0[0].kind;
    assert_eq!(kind(&inputs), PieceKind::Decoded);
    inputs.needs.is_quick = true;
    assert_eq!(kind(&inputs), PieceKind::Large);
}
