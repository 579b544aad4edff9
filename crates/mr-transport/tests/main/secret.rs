use std::os::unix::fs::PermissionsExt;
use std::sync::Barrier;
use std::{fs, thread};

use mr_transport::{Secret, SecretError};

#[test]
fn racing_creators_agree_on_one_private_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mr/secret");
    assert!(matches!(
        Secret::load(&path),
        Err(SecretError::Missing { .. })
    ));
    let start = Barrier::new(8);
    let create = || {
        start.wait();
        Secret::load_or_create(&path).unwrap()
    };
    let secrets = thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(create))
            .map(|it| it.join().unwrap())
    });
    let stored = Secret::load(&path).unwrap();
    assert!(
        secrets
            .iter()
            .all(|secret| secret.expose() == stored.expose())
    );
    assert_eq!(
        fs::metadata(&path).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_eq!(fs::read_dir(folder.path().join("mr")).unwrap().count(), 1);
}

#[test]
fn a_copy_with_other_line_ends_is_the_same_secret() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let secret = Secret::random();
    for (before, after) in [("", ""), ("", "\n\n"), ("\u{feff}", "\r\n")] {
        fs::write(&file, [before, secret.expose(), after].concat()).unwrap();
        assert_eq!(Secret::load(file.path()).unwrap().expose(), secret.expose());
    }
}

#[test]
fn a_file_that_is_no_secret_is_refused_and_kept() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for content in [
        &b""[..],
        b"short\n",
        &[b' '; 64],
        &[0xff; 64],
        &[b'a'; 5000],
    ] {
        fs::write(&file, content).unwrap();
        assert!(matches!(
            Secret::load_or_create(file.path()),
            Err(SecretError::Invalid { .. })
        ));
        assert_eq!(fs::read(&file).unwrap(), content);
    }
}

#[test]
fn debug_hides_it() {
    assert_eq!(format!("{:?}", Secret::random()), "Secret(..)");
}
