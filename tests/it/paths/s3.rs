//! Object storage that is slow, faulty or particular. `.ci/with-s3` starts the server.

use std::collections::HashSet;
use std::io::Write;
use std::process::Command;

use mr_store::{Destination, InputList};

use super::proxy::{Head, Proxy, Treatment};
use crate::harness::{MR, Process, Sandbox, until};

const KEYS: [&str; 2] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];

fn variable(name: &str) -> String {
    std::env::var(name).expect("run this through .ci/with-s3")
}

/// A new prefix in the bucket that this variable names.
fn prefix_in(bucket: &str) -> String {
    format!("s3://{}/{:016x}", variable(bucket), fastrand::u64(..))
}

/// Publishes objects that all hold `contents`.
fn upload(prefix: &str, names: &[String], contents: &str) {
    let destination = Destination::prepare(prefix, 1, false, &InputList::default()).unwrap();
    let mut parts = Vec::new();
    for name in names {
        let mut writer = destination.create(1, name).unwrap();
        writer.write_all(contents.as_bytes()).unwrap();
        parts.push(writer.finish().unwrap());
    }
    destination.publish(&parts).unwrap();
}

/// A new prefix with one object, of which `wc` makes `word 1`.
fn input_in(bucket: &str) -> String {
    let prefix = prefix_in(bucket);
    upload(&prefix, &["a".into()], "word\n");
    prefix
}

fn download(prefix: &str) -> String {
    let mut text = Vec::new();
    for file in mr_store::list(&[prefix]).unwrap() {
        std::io::copy(&mut file.open(0, file.len).unwrap(), &mut text).unwrap();
    }
    String::from_utf8(text).unwrap()
}

fn command(sandbox: &Sandbox, proxy: &Proxy, arguments: &str) -> Command {
    let mut command = sandbox.command(MR, arguments);
    command.env("AWS_ENDPOINT_URL", &proxy.url);
    command
}

fn mr(sandbox: &Sandbox, proxy: &Proxy, arguments: &str) -> Process {
    sandbox.spawn(&mut command(sandbox, proxy, arguments))
}

fn without_keys(sandbox: &Sandbox, arguments: &str) -> Command {
    let mut command = sandbox.command(MR, arguments);
    for key in KEYS {
        command.env_remove(key);
    }
    command
}

/// Tells whether a request is the first with its method and URL.
fn first_of_its_kind() -> impl FnMut(&Head) -> bool {
    let mut seen = HashSet::new();
    move |request| seen.insert(request.0.lines().next().unwrap().to_owned())
}

#[test]
#[ignore = "needs .ci/with-s3"]
fn every_request_may_be_reset_before_or_after_it_takes_effect() {
    let resets: [fn() -> Treatment; 2] = [|| Treatment::ResetBefore, || Treatment::ResetAfter];
    for reset in resets {
        let mut is_first = first_of_its_kind();
        let proxy = Proxy::start(move |request| {
            if is_first(request) {
                reset()
            } else {
                Treatment::Pass
            }
        });
        let sandbox = Sandbox::new();
        let input = input_in("MR_TEST_BUCKET");
        let root = prefix_in("MR_TEST_BUCKET");
        let job = format!("run wc {input} -o {root}/out --state {root}/state");
        mr(&sandbox, &proxy, &job).succeeds();
        assert_eq!(download(&root), "word 1\n");
        assert_eq!(proxy.count("PUT", "/journal-0000000000000002"), 2);
    }
}

#[test]
#[ignore = "needs .ci/with-s3"]
fn a_journal_write_is_repeated_after_its_request_has_given_up() {
    let mut refusals = 0;
    let proxy = Proxy::start(move |request| {
        // S3 answers so when an upload pauses, and object_store does not retry it.
        if request.is("PUT", "/journal-0000000000000002") && refusals < 3 {
            refusals += 1;
            return Treatment::Answer {
                head: "400 Bad Request",
                body: "RequestTimeout",
            };
        }
        Treatment::Pass
    });
    let sandbox = Sandbox::new();
    sandbox.write("in", "word");
    let job = format!("run wc in -o out --state {}", prefix_in("MR_TEST_BUCKET"));
    mr(&sandbox, &proxy, &job).succeeds();
    assert_eq!(sandbox.output("out"), "word 1\n");
    assert_eq!(proxy.count("PUT", "/journal-0000000000000002"), 4);
}

#[test]
#[ignore = "needs .ci/with-s3"]
fn a_slow_transfer_is_waited_for_and_a_stalled_one_is_repeated() {
    let text = "a line of text\n".repeat(100_000);
    let input = prefix_in("MR_TEST_BUCKET");
    upload(&input, &["a".into()], &text);
    let mut is_first = first_of_its_kind();
    let proxy = Proxy::start(move |request| {
        if request.is("GET", "/a ") && is_first(request) {
            Treatment::Stall
        } else if request.is("GET", "/a ") || request.is("PUT", "partNumber") {
            Treatment::Slow
        } else {
            Treatment::Pass
        }
    });
    let sandbox = Sandbox::new();
    let output = prefix_in("MR_TEST_BUCKET");
    let job = format!("run grep line {input} -o {output} --whole-files --max-attempts 1");
    let mut command = command(&sandbox, &proxy, &job);
    command
        .env("AWS_READ_TIMEOUT", "2s")
        .env("AWS_TIMEOUT", "2s");
    sandbox.spawn(&mut command).succeeds();
    assert!(download(&output) == text);
    assert_eq!(proxy.count("PUT", "partNumber"), 1);
}

#[test]
#[ignore = "needs .ci/with-s3"]
fn a_large_side_file_is_stored_in_equal_chunks_that_are_retried_alone() {
    let mut has_reset = false;
    let proxy = Proxy::start(move |request| {
        if request.is("PUT", "partNumber=2") && !has_reset {
            has_reset = true;
            return Treatment::ResetBefore;
        }
        Treatment::Pass
    });
    let sandbox = Sandbox::new();
    sandbox.write("in", "word");
    sandbox.write("side", vec![b'x'; 17 << 20]);
    let state = prefix_in("MR_TEST_BUCKET");
    let job = format!("run wc in -o out --file side --state {state}");
    mr(&sandbox, &proxy, &job).succeeds();
    let requests = proxy.requests();
    let chunks = requests.iter().filter(|it| it.is("PUT", "/blob-"));
    let mebibytes: Vec<_> = chunks.map(|chunk| chunk.body_len() >> 20).collect();
    assert_eq!(mebibytes, [8, 8, 8, 1]);
}

#[test]
#[ignore = "needs .ci/with-s3"]
fn a_profile_gives_keys_or_a_command_that_prints_them() {
    let sandbox = Sandbox::new();
    let [id, secret] = KEYS.map(variable);
    let keys = format!("aws_access_key_id = {id}\naws_secret_access_key = {secret}\n");
    sandbox.write(
        "home/.aws/credentials",
        format!("[default]\n{keys}[named]\n{keys}"),
    );
    let json = format!(r#"{{"Version": 1, "AccessKeyId": "{id}", "SecretAccessKey": "{secret}"}}"#);
    let json = sandbox.write("keys.json", json);
    let proxy = Proxy::start(|_| Treatment::Pass);
    let config = format!(
        "[profile command]\ncredential_process = cat {}\nregion = ap-south-1\n",
        json.display()
    );
    sandbox.write("home/.aws/config", config);

    let job = format!("run wc {} -o -", input_in("MR_TEST_BUCKET"));
    let run_as = |profile: Option<&str>| {
        let mut command = without_keys(&sandbox, &job);
        command
            .env("HOME", sandbox.path("home"))
            .env("AWS_ENDPOINT_URL", &proxy.url)
            .env_remove("AWS_REGION")
            .env_remove("AWS_CONFIG_FILE")
            .env_remove("AWS_SHARED_CREDENTIALS_FILE")
            .envs(profile.map(|name| ("AWS_PROFILE", name)));
        sandbox.spawn(&mut command)
    };
    for profile in [None, Some("named"), Some("command")] {
        assert_eq!(run_as(profile).succeeds().stdout(), "word 1\n");
    }
    let last = proxy.requests().pop().unwrap();
    assert!(
        last.header("authorization")
            .unwrap()
            .contains("/ap-south-1/")
    );
    run_as(Some("misspelt")).fails(1, &["AWS_PROFILE", "misspelt"]);
}

#[test]
#[ignore = "needs .ci/with-s3"]
fn a_public_bucket_needs_no_keys_and_a_private_one_asks_for_them() {
    let sandbox = Sandbox::new();
    let count_words_in = |bucket| {
        let job = format!("run wc {} -o -", input_in(bucket));
        sandbox.spawn(&mut without_keys(&sandbox, &job))
    };
    let mut public = count_words_in("MR_TEST_PUBLIC_BUCKET");
    assert_eq!(public.succeeds().stdout(), "word 1\n");
    count_words_in("MR_TEST_BUCKET").fails(1, &["no credentials", "AWS_PROFILE"]);
}

#[test]
#[ignore = "needs .ci/with-s3"]
fn each_bucket_is_asked_in_its_own_region() {
    let abroad = variable("MR_TEST_PUBLIC_BUCKET");
    let proxy = Proxy::start(move |request| {
        let is_signed_for_abroad = request
            .header("authorization")
            .unwrap()
            .contains("/eu-west-1/");
        let is_abroad = request.is("", &abroad);
        if is_abroad == is_signed_for_abroad {
            return Treatment::Pass;
        }
        let head = if is_abroad {
            "301 Moved Permanently\r\nx-amz-bucket-region: eu-west-1"
        } else {
            "400 Bad Request"
        };
        Treatment::Answer { head, body: "" }
    });
    let sandbox = Sandbox::new();
    let output = prefix_in("MR_TEST_BUCKET");
    let job = format!("run wc {} -o {output}", input_in("MR_TEST_PUBLIC_BUCKET"));
    mr(&sandbox, &proxy, &job).succeeds();
    assert_eq!(download(&output), "word 1\n");
}

#[test]
#[ignore = "needs .ci/with-s3"]
fn a_tree_of_folders_takes_one_listing() {
    let names: Vec<_> = (0..120)
        .map(|hour| format!("dt={}/hour={}/a", hour / 24, hour % 24))
        .collect();
    let input = prefix_in("MR_TEST_BUCKET");
    upload(&input, &names, "word\n");
    let sandbox = Sandbox::new();
    for below in ["", "/dt=*/hour=*", "/**/a"] {
        let proxy = Proxy::start(|_| Treatment::Pass);
        let mut run = mr(&sandbox, &proxy, &format!("run wc {input}{below} -o -"));
        assert_eq!(run.succeeds().stdout(), "word 120\n");
        // The others ask for one key: to find the region, and to see whether the path is a folder.
        assert_eq!(proxy.count("GET", "list-type"), 3, "{below}");
        assert_eq!(proxy.count("GET", "max-keys=1"), 2, "{below}");
    }
}

/// The tests' server cannot hold such a key, so the proxy lists it.
#[test]
#[ignore = "needs .ci/with-s3"]
fn a_key_that_starts_with_a_slash_is_refused_by_name() {
    let proxy = Proxy::start(|request| {
        if !request.is("GET", "prefix=%2F") {
            return Treatment::Pass;
        }
        Treatment::Answer {
            head: "200 OK",
            body: "<ListBucketResult><Contents><Key>/logs/a</Key><Size>5</Size>\
                   <LastModified>2020-01-01T00:00:00Z</LastModified></Contents></ListBucketResult>",
        }
    });
    let sandbox = Sandbox::new();
    let bucket = format!("s3://{}", variable("MR_TEST_BUCKET"));
    let key = format!("{bucket}//logs/a");
    for input in [&bucket, &format!("{bucket}/*"), &key] {
        mr(&sandbox, &proxy, &format!("run wc {input} -o -")).fails(1, &[&key, "starts with `/`"]);
    }
}

#[test]
#[ignore = "needs .ci/with-s3"]
fn a_worker_that_cannot_write_the_bucket_writes_through_the_coordinator() {
    let read_only = Proxy::start(|request| {
        if request.is("GET", "") || request.is("HEAD", "") {
            return Treatment::Pass;
        }
        Treatment::Answer {
            head: "403 Forbidden",
            body: "",
        }
    });
    let sandbox = Sandbox::new();
    let input = input_in("MR_TEST_BUCKET");
    let output = prefix_in("MR_TEST_BUCKET");
    let mut run = sandbox.mr(&format!("run wc {input} -o {output} --listen 127.0.0.1:0"));
    let _worker = mr(
        &sandbox,
        &read_only,
        &format!("worker --coordinator {}", run.address()),
    );
    run.succeeds();
    assert_eq!(download(&output), "word 1\n");
    assert_eq!(read_only.count("GET", "/a "), 1);
}

#[test]
#[ignore = "needs .ci/with-s3"]
fn an_idle_standby_rests_between_records_and_still_takes_over() {
    let sandbox = Sandbox::new();
    let coordinator = format!(
        "coordinator --listen 127.0.0.1:0 --state {}",
        prefix_in("MR_TEST_BUCKET")
    );
    let leaders = Proxy::start(|_| Treatment::Pass);
    let leader = mr(&sandbox, &leaders, &coordinator);
    // The first record is the leader's election, and those after it say that it is idle.
    let await_record = |proxy: &Proxy, method, number: u64| {
        let name = format!("/journal-{number:016}");
        until(&name, || (proxy.count(method, &name) > 0).then_some(()));
    };
    await_record(&leaders, "PUT", 2);
    let standbys = Proxy::start(|_| Treatment::Pass);
    let standby = mr(&sandbox, &standbys, &coordinator);
    await_record(&standbys, "GET", 3);
    let requests = leaders.requests();
    let record = requests
        .iter()
        .find(|it| it.is("PUT", "/journal-0000000000000003"));
    let header_len = 49;
    assert_eq!(record.unwrap().body_len(), header_len);

    let before = standbys.requests().len();
    await_record(&standbys, "GET", 4);
    // Polling all the while would take forty requests.
    assert!(standbys.requests().len() - before < 20);
    drop(leader);
    standby.says("leading");
}

#[test]
#[ignore = "needs .ci/with-s3"]
fn a_large_csv_object_is_cut_by_its_tasks_with_few_requests() {
    let text = format!("note,k,v\n{}", "\"a,\nb,7\n\",Oslo,1\n".repeat(400_000));
    let input = prefix_in("MR_TEST_BUCKET");
    upload(&input, &["a.csv".into()], &text);
    let proxy = Proxy::start(|_| Treatment::Pass);
    let sandbox = Sandbox::new();
    let mut run = mr(
        &sandbox,
        &proxy,
        &format!("run sum --key k --value v {input} -o out --slots 2"),
    );
    assert!(run.succeeds().stderr().contains("8 maps"));
    assert_eq!(sandbox.output("out"), "Oslo\t400000\n");
    assert!(proxy.count("GET", "/a.csv") < 8 * 8);
}
