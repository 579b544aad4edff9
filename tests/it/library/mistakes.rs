//! Mistakes in feeds and types, which must never give a wrong answer.

use mr::{Emit, Feed, Input, Job, Output, Result, Values};

use super::{Parity, run};
use crate::harness::Sandbox;

/// Writes what a function makes of each piece of input.
struct Shows(Feed, fn(Input<'_>) -> Result<String>);

impl Job for Shows {
    type Key = str;
    type Value = ();

    fn feed(&self) -> Feed {
        self.0
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        out.emit(self.1(input)?, ());
        Ok(())
    }

    fn reduce(&self, shown: &str, _: Values<'_, Self>, out: &mut Output) -> Result<()> {
        out.row(shown)
    }
}

fn bytes(input: Input<'_>) -> Result<String> {
    Ok(input.bytes().escape_ascii().to_string())
}

fn text(input: Input<'_>) -> Result<String> {
    Ok(input.text()?.to_owned())
}

#[test]
fn a_method_of_another_feed_fails_and_names_the_feed() {
    let rows = |input: Input<'_>| input.rows(|_| Ok(())).map(|()| String::new());
    for job in [
        Shows(Feed::Lines, rows),
        Shows(Feed::Blocks, rows),
        Shows(Feed::Files, rows),
        Shows(Feed::Lines, |input| Ok(format!("{:?}", input.header()))),
        Shows(Feed::Table { header: false }, |input| {
            Ok(input.column("a")?.to_string())
        }),
        Shows(Feed::Blocks, |input| Ok(input.json::<u8>()?.to_string())),
        Shows(Feed::Lines, |input| {
            input.records(|_: u8| Ok(())).map(|()| String::new())
        }),
    ] {
        let feed = format!("`Feed::{:?}`", job.0);
        let error = mr::test(job, "1\n").unwrap_err().to_string();
        assert!(error.contains("`feed`") && error.contains(&feed), "{error}");
    }
}

#[test]
fn typed_records_are_read_only_as_what_they_are() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "7\n");
    run(&sandbox, Parity, "in", "typed")
        .reducers(2)
        .run()
        .unwrap();
    let failure = |map| {
        run(&sandbox, Shows(Feed::Records, map), "typed", "out")
            .run()
            .unwrap_err()
            .to_string()
    };
    let error = failure(|input| {
        input
            .records(|_: (u64, &str)| Ok(()))
            .map(|()| String::new())
    });
    assert!(
        error.contains("`(i64, String)`") && error.contains("`(u64, &str)`"),
        "{error}"
    );
    assert!(failure(bytes).contains("`feed`") && failure(text).contains("`feed`"));
}

#[test]
fn any_file_can_be_had_byte_for_byte() {
    let gzip = b"\x1f\x8b\x08\0\0\0\0\0\0\x03K\x04\0C\xbe\xb7\xe8\x01\0\0\0";
    for stored in [
        &b"\xff\xfe\x01\x02"[..],
        b"\xef\xbb\xbfa\r\n",
        b"\xff\xfe\0\0",
        b"a\0b\0c\0d\0",
        gzip,
        b"",
    ] {
        let shown = format!("{}\n", stored.escape_ascii());
        assert_eq!(
            mr::test(Shows(Feed::RawFiles, bytes), stored).unwrap(),
            shown
        );
        let decompressed = if stored == gzip { "a\n" } else { &shown };
        assert_eq!(
            mr::test(Shows(Feed::Files, bytes), stored).unwrap(),
            decompressed
        );
    }
    for stored in [&b"\xff\xfea\0"[..], b"\xef\xbb\xbfa", gzip] {
        assert_eq!(mr::test(Shows(Feed::Files, text), stored).unwrap(), "a\n");
    }
}

#[test]
fn a_line_knows_its_offset() {
    let job = Shows(Feed::Lines, |line| {
        Ok(format!("{} {}", line.text()?, line.offset()))
    });
    assert_eq!(mr::test(job, "a\r\nb\r\nc").unwrap(), "a 0\nb 3\nc 6\n");
}

/// Emits each number as an `i32` where a `u64` belongs, and reads it back as an `i16`.
struct Literals<const COMBINES: bool>;

impl<const COMBINES: bool> Job for Literals<COMBINES> {
    type Key = str;
    type Value = (u64, Option<u64>);
    const COMBINE: Option<fn(&mut Self::Value, Self::Value)> = if COMBINES {
        Some(|total, more| total.0 += more.0)
    } else {
        None
    };

    fn map(&self, line: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let number: i32 = line.text()?.parse()?;
        out.emit_ref("early", &(number, None::<u64>));
        // Only some values show that the second field is of another type too.
        out.emit_ref("late", &(0u64, Some(number).filter(|&number| number > 1)));
        Ok(())
    }

    fn reduce(&self, key: &str, mut values: Values<'_, Self>, out: &mut Output) -> Result<()> {
        while let Some(value) = values.next_ref::<(i16, Option<i16>)>() {
            writeln!(out, "{key} {value:?}")?;
        }
        Ok(())
    }
}

#[test]
fn a_borrowed_value_of_another_type_keeps_its_meaning_or_fails_by_name() {
    assert_eq!(
        mr::test(Literals::<false>, "1\n7\n").unwrap(),
        "early (1, None)\nearly (7, None)\nlate (0, None)\nlate (0, Some(7))\n"
    );
    assert_eq!(
        mr::test(Literals::<true>, "7\n1\n").unwrap(),
        "early (8, None)\nlate (0, Some(7))\n"
    );
    for (number, method, form) in [
        ("-1", "emit_ref", "(i32, Option<u64>)"),
        ("40000", "next_ref", "(i16, Option<i16>)"),
    ] {
        let error = mr::test(Literals::<false>, number).unwrap_err().to_string();
        assert!(
            [method, form, "(u64, Option<u64>)"]
                .iter()
                .all(|word| error.contains(word)),
            "{error}"
        );
    }
}
