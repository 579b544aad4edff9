//! What only object storage does, and direct access to the test server.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use futures_util::TryStreamExt;
use mr_store::{Destination, Error, InputList};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt};

use crate::outputs::stage;
use crate::place::Place;

fn variable(name: &str) -> String {
    std::env::var(name).expect("run this through .ci/with-s3")
}

fn with_client<T>(
    url: &Path,
    request: impl AsyncFnOnce(AmazonS3, Key) -> object_store::Result<T>,
) -> T {
    #[allow(
        deprecated,
        reason = "only because ring has no post-quantum key exchange"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = AmazonS3Builder::new()
        .with_endpoint(variable("AWS_ENDPOINT_URL"))
        .with_access_key_id(variable("AWS_ACCESS_KEY_ID"))
        .with_secret_access_key(variable("AWS_SECRET_ACCESS_KEY"))
        .with_bucket_name(variable("MR_TEST_BUCKET"))
        .with_allow_http(true);
    let key = Key::parse(url.to_str().unwrap().splitn(4, '/').last().unwrap()).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime
        .block_on(request(client.build().unwrap(), key))
        .unwrap()
}

pub fn put(url: &Path, bytes: &[u8]) {
    with_client(url, async |client, key| {
        client.put(&key, bytes.to_vec().into()).await
    });
}

pub fn names(url: &Path) -> Vec<String> {
    let mut names: Vec<String> = with_client(url, async |client, key| {
        let start = key.as_ref().len() + 1;
        client
            .list(Some(&key))
            .map_ok(|object| object.location.as_ref()[start..].to_owned())
            .try_collect()
            .await
    });
    names.sort();
    names
}

/// How many multipart uploads are open in a place. object_store cannot list them.
fn open_uploads(place: &Place) -> usize {
    let user = format!(
        "{}:{}",
        variable("AWS_ACCESS_KEY_ID"),
        variable("AWS_SECRET_ACCESS_KEY")
    );
    let answer = Command::new("curl")
        .args([
            "--silent",
            "--fail",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "--user",
            &user,
        ])
        .args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"])
        .arg(format!(
            "{}/{}?uploads=",
            variable("AWS_ENDPOINT_URL"),
            variable("MR_TEST_BUCKET")
        ))
        .output()
        .unwrap();
    assert!(answer.status.success());
    String::from_utf8_lossy(&answer.stdout)
        .matches(place.root.file_name().unwrap().to_str().unwrap())
        .count()
}

#[test]
#[ignore = "needs .ci/with-s3"]
fn overwrite_is_refused() {
    assert_fails!(
        Destination::prepare(Place::s3().path("out"), 1, true, &InputList::default()),
        Error::OutputRefused { .. }
    );
}

#[test]
#[ignore = "needs .ci/with-s3"]
fn the_uploads_of_losers_and_of_killed_workers_are_aborted() {
    let place = Place::s3();
    let destination =
        Destination::prepare(place.path("out"), 1, false, &InputList::default()).unwrap();
    let winner = stage(&destination, 1, "mr-out-0", "won");
    stage(&destination, 2, "mr-out-0", "lost");
    let mut killed = destination.create(3, "mr-out-0").unwrap();
    killed.write_all(b"killed").unwrap();
    std::mem::forget(killed);
    assert_eq!(open_uploads(&place), 3);
    destination.publish(&[winner]).unwrap();
    assert_eq!(open_uploads(&place), 0);
}

#[test]
#[ignore = "needs .ci/with-s3"]
fn publishing_that_stopped_halfway_blocks_others_and_can_go_on_or_be_aborted() {
    for goes_on in [true, false] {
        let place = Place::s3();
        let [ours, theirs] = [1, 2].map(|job| {
            Destination::prepare(place.path("out"), job, false, &InputList::default()).unwrap()
        });
        let parts = ["mr-out-0", "mr-out-1", "mr-out-2"].map(|name| stage(&ours, 1, name, "ours"));
        // A wrong length stops it with the claim taken and some uploads complete.
        let mut wrong = parts[..2].to_vec();
        wrong[1].len += 1;
        assert_fails!(ours.publish(&wrong), Error::PartLost { .. });
        assert!(!place.names().contains(&"out/_SUCCESS".into()));
        assert_fails!(theirs.publish(&[]), Error::OutputTaken { .. });
        theirs.abort().unwrap();

        if goes_on {
            Destination::prepare(place.path("out"), 1, false, &InputList::default())
                .unwrap()
                .publish(&parts)
                .unwrap();
            assert_eq!(
                place.names(),
                [
                    "out/_SUCCESS",
                    "out/mr-out-0",
                    "out/mr-out-1",
                    "out/mr-out-2"
                ]
            );
        } else {
            ours.abort().unwrap();
            assert_eq!(place.names(), [""; 0]);
        }
        assert_eq!(open_uploads(&place), 0);
    }
}

#[test]
#[ignore = "needs .ci/with-s3"]
fn a_listing_goes_past_one_page() {
    let place = Place::s3();
    with_client(&place.root, async |client, key| {
        for number in 0..1010 {
            client
                .put(&Key::from(format!("{key}/{number:04}")), "x".into())
                .await?;
        }
        Ok(())
    });
    assert_eq!(mr_store::list(&[&place.root]).unwrap().len(), 1010);
}
