//! The two jobs of MIT 6.5840's first lab on its eight books, which `$MR_BOOKS` names.

use std::fs;

use sha2::{Digest, Sha256};

use crate::harness::{Sandbox, names, sorted};

#[test]
#[ignore = "needs the books"]
fn wc_and_index_give_the_sequential_answers() {
    let books = std::path::PathBuf::from(std::env::var_os("MR_BOOKS").unwrap());
    let sandbox = Sandbox::new();
    for name in names(&books) {
        sandbox.write(&name, fs::read(books.join(&name)).unwrap());
    }
    for (job, expected) in [
        (
            "wc",
            "08d25f8329d8b7054a8330033736775249ffd98ca861f12e24e0cda079322c19",
        ),
        (
            "index",
            "cfb90d39e9c75809a08b22498ed4e5d4af12a8fb5b5a149e6d1ef0160aba6c51",
        ),
    ] {
        for mode in [
            "",
            "--workers 3 --transport tcp",
            "--workers 3 --transport quic",
        ] {
            let output = sorted(&sandbox.job(&format!("{job} pg-*.txt --reducers 10 {mode}")));
            let digest: String = Sha256::digest(output)
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect();
            assert_eq!(digest, expected, "{job} {mode}");
        }
    }
}
