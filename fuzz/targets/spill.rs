//! Any bytes in a map output or a run give records or an error.
#![no_main]

use mr_data::{Body, BodyReader, Checker, Error};
use mr_job::Key;
use mr_job::engine::Record;

fn parse(mut chunk: &[u8]) {
    while let Some(record) = Record::parse(chunk) {
        let _ =
            <(String, i64, Vec<u8>)>::describe(<(String, i64, Vec<u8>)>::leading(&record.key, 2));
        assert!(record.key.len() + record.value.len() < record.bytes.len());
        chunk = &chunk[record.bytes.len()..];
    }
}

fn read(path: &std::path::Path, partition: u32) -> Result<(), Error> {
    let reader = BodyReader::open(Body::open(path)?.into())?;
    let mut checker = Checker::default();
    for extent in reader.extents(partition..partition + 2)? {
        let chunk = reader.read(extent)?;
        checker.check(extent, &chunk)?;
        parse(&chunk);
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    parse(bytes);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, [bytes, b"mrb\x02"].concat()).unwrap();
    let _ = read(
        file.path(),
        bytes.first().map_or(0, |&byte| (byte % 4).into()),
    );
});
