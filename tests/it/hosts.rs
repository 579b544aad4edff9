//! Machines of their own: network namespaces on a bridge, each with private folders. These tests
//! need root, iproute2 and nftables.

use std::process::{Command, Stdio};

use rustix::process::Pid;

use crate::harness::{MR, Process, example};
use crate::stage::{Stage, over_both};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hosts.sh");

/// Host `n` has the address 10.77.0.n.
pub struct Hosts<'a> {
    stage: &'a Stage,
    name: String,
    count: u8,
}

fn run(command: &mut Command) -> String {
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{command:?}");
    String::from_utf8(output.stdout).unwrap()
}

impl<'a> Hosts<'a> {
    pub fn new(stage: &'a Stage, count: u8) -> Self {
        let name = format!("mr-test-{:x}", fastrand::u32(..));
        let hosts = Self { stage, name, count };
        hosts.run_script("connect", &count.to_string());
        hosts
    }

    /// One of the actions of `tests/hosts.sh`.
    pub fn script(&self, action: &str, arguments: &str) -> Command {
        let arguments = format!("{action} {} {arguments}", self.name);
        self.stage.command(SCRIPT, &arguments)
    }

    pub fn run_script(&self, action: &str, arguments: &str) {
        run(&mut self.script(action, arguments));
    }

    pub fn processes(&self, host: u8) -> Vec<Pid> {
        let arguments = format!("netns pids {}-{host}", self.name);
        let listed = run(&mut self.stage.command("ip", &arguments));
        let parse = |line: &str| Pid::from_raw(line.parse().unwrap()).unwrap();
        listed.lines().map(parse).collect()
    }

    /// Runs a program on a host, with a scratch folder that no other sees, after the commands `setup`.
    fn command(
        &self,
        host: u8,
        setup: &str,
        program: impl AsRef<std::ffi::OsStr>,
        arguments: &str,
    ) -> Command {
        let script =
            format!("mount -t tmpfs scratch \"$TMPDIR\"\n{setup}\ncd \"$PWD\"; exec \"$@\"");
        let mut command = self
            .stage
            .command("ip", &format!("netns exec {}-{host} sh -ec", self.name));
        command
            .args([&script, "sh"])
            .arg(program)
            .args(arguments.split_whitespace());
        command.args(["--transport", self.stage.transport]);
        command
    }

    fn mr(&self, host: u8, setup: &str, arguments: &str) -> Process {
        self.stage
            .spawn(&mut self.command(host, setup, MR, arguments))
    }

    fn puppet(&self, host: u8, setup: &str, arguments: &str) -> Process {
        self.stage
            .spawn(&mut self.command(host, setup, example("puppet"), arguments))
    }

    /// Drops the packets that reach a host and match `rule`, in place of any earlier rule.
    pub fn drop_packets(&self, host: u8, rule: &str) {
        let table = format!(
            "table ip faults {{ chain in {{ type filter hook input priority 0; {rule} drop; }}; }}"
        );
        let arguments = format!("netns exec {}-{host} nft", self.name);
        let mut nft = self.stage.command("ip", &arguments);
        run(nft.arg(format!("flush ruleset; {table}")));
    }
}

impl Drop for Hosts<'_> {
    fn drop(&mut self) {
        self.run_script("remove", &self.count.to_string());
    }
}

const LISTEN: &str = "--listen 10.77.0.1:7000";
const WORKER: &str = "worker --slots 1 --coordinator 10.77.0.1:7000";
/// Gives a host a disk of its own, on which the job's paths name other files.
const OWN_DISK: &str = "mount -t tmpfs disk \"$PWD\"; cd \"$PWD\"; mkdir in; for n in $(seq 0 7); do echo decoy > in/$n; done";

#[test]
#[ignore = "needs root"]
fn three_machines_run_a_job_with_and_without_a_shared_disk_over_lossy_links() {
    for (disk, loss) in [("", 0), (OWN_DISK, 0), (OWN_DISK, 5)] {
        over_both(|stage| {
            let hosts = Hosts::new(stage, 3);
            (1..=3).for_each(|host| {
                hosts.drop_packets(host, &format!("numgen random mod 100 < {loss}"))
            });
            stage.hold("map");
            let run = hosts.puppet(1, "", &stage.job(LISTEN));
            let mut workers = [2, 3].map(|host| hosts.puppet(host, disk, WORKER));
            stage.await_calls("start map", 2);
            stage.release("map");
            stage.assert_answer(run);
            workers
                .iter_mut()
                .filter(|_| loss == 0)
                .for_each(|worker| _ = worker.succeeds());
        });
    }
}

#[test]
#[ignore = "needs root"]
fn a_worker_that_sees_all_files_but_one_gets_that_one_relayed() {
    let stage = Stage::new("tcp");
    let hosts = Hosts::new(&stage, 2);
    let run = hosts.puppet(1, "", &stage.job(LISTEN));
    let _worker = hosts.puppet(
        2,
        "echo decoy > ../decoy; mount --bind ../decoy in/3",
        WORKER,
    );
    stage.assert_answer(run);
}

#[test]
#[ignore = "needs root"]
fn a_worker_that_joined_over_loopback_is_reached_from_other_machines() {
    over_both(|stage| {
        let hosts = Hosts::new(stage, 2);
        stage.hold("reduce");
        let run = hosts.puppet(
            1,
            "",
            &stage.job("--listen 0.0.0.0:7000 --workers 1 --slots 1 --no-backups"),
        );
        stage.await_calls("start reduce", 1);
        let _remote = hosts.puppet(2, OWN_DISK, WORKER);
        stage.await_calls("start reduce", 2);
        stage.release("reduce");
        stage.assert_answer(run);
        stage.assert_calls("start", 18);
    });
}

/// One worker is cut off from the other, or from everyone.
#[test]
#[ignore = "needs root"]
fn a_loopback_that_takes_only_small_packets_carries_a_shuffle() {
    let stage = Stage::new("quic");
    let text: String = (0..400_000).map(|number| format!("{number}\n")).collect();
    stage.write("numbers", &text);
    let hosts = Hosts::new(&stage, 1);
    let job = "run sort numbers -o out --workers 4 --split-size 256K";
    hosts.mr(1, "ip link set lo mtu 1500", job).succeeds();
    assert_eq!(stage.output("out"), crate::harness::sorted(&text));
}

#[test]
#[ignore = "needs root"]
fn partitions_leave_the_answer_unchanged() {
    let from_everyone = [(2, "iif eth"), (1, "ip saddr 10.77.0.2")];
    for (cuts, notice) in [
        (
            &[(2, "ip saddr 10.77.0.3")][..],
            "cannot reach worker 10.77.0.2",
        ),
        (&from_everyone, "is silent"),
    ] {
        over_both(|stage| {
            let hosts = Hosts::new(stage, 3);
            stage.hold("reduce");
            let run = hosts.puppet(1, "", &stage.job(&format!("{LISTEN} --no-backups")));
            let _holder = hosts.puppet(2, "", WORKER);
            stage.await_calls("start reduce", 1);
            cuts.iter()
                .for_each(|(host, rule)| hosts.drop_packets(*host, rule));
            let _other = hosts.puppet(3, "", WORKER);
            run.says(notice);
            stage.release("reduce");
            stage.assert_answer(run);
        });
    }
}

#[test]
#[ignore = "needs root"]
fn a_full_scratch_disk_moves_the_task_and_a_full_output_disk_is_named() {
    over_both(|stage| {
        let hosts = Hosts::new(stage, 3);
        let lines: String = (0..200_000).map(|line| format!("{line:019}\n")).collect();
        stage.write("lines", &lines);
        let small = "mount -o remount,size=64k \"$TMPDIR\"";
        hosts
            .mr(1, small, "run sort lines -o out --memory 1M")
            .fails(1, &["scratch", "No space left", "--dir"]);

        stage.write("in/8", "many ".repeat(100_000));
        stage.hold("map-0");
        let mut run = hosts.puppet(1, "", &stage.job(&format!("{LISTEN} --no-backups")));
        let _roomy = hosts.puppet(3, "", WORKER);
        stage.await_calls("start map-0", 1);
        let _full = hosts.puppet(2, small, &format!("{WORKER} --memory 1M"));
        run.says("set aside");
        stage.release("map-0");
        run.succeeds();
        assert!(
            stage.output("out").contains("many 100000\n") && stage.output("out").contains("zh 8\n")
        );

        let disk = "mkdir disk; mount -t tmpfs -o size=1m disk disk; \"$@\" || { ls -A disk; exit 1; }; exit";
        let mut run = hosts.mr(1, disk, "run sort lines -o disk/out");
        run.fails(1, &["disk/", "No space left"]);
        assert_eq!(run.stdout(), "");
    });
}

#[test]
#[ignore = "needs root"]
fn a_standing_coordinator_refuses_paths_that_it_does_not_see() {
    let stage = Stage::new("quic");
    let hosts = Hosts::new(&stage, 2);
    let _coordinator = hosts.mr(1, OWN_DISK, &format!("coordinator {LISTEN} --state state"));
    hosts
        .mr(2, "", "run wc in -o out --coordinator 10.77.0.1:7000")
        .fails(1, &["does not see", "in/0", "s3://", "--listen"]);
    stage.assert_tidy();
}

/// The store listens on the loopback of the first namespace, where the test runs, so a proxy on a
/// Unix socket brings it to each host's loopback.
#[cfg(feature = "s3")]
#[test]
#[ignore = "needs root, socat and an S3 server"]
fn concurrent_jobs_from_s3_to_s3_outlive_the_leader_and_a_worker() {
    let stage = Stage::new("quic");
    let hosts = Hosts::new(&stage, 6);
    let socket = stage.path("../s3.socket");
    let endpoint = std::env::var("AWS_ENDPOINT_URL").unwrap();
    let socket = socket.display();
    let port = endpoint.rsplit(':').next().unwrap();
    let _outer = stage.spawn(&mut stage.command(
        "socat",
        &format!("UNIX-LISTEN:{socket},fork TCP:127.0.0.1:{port}"),
    ));
    let proxy = |host| {
        format!(
            "netns exec {}-{host} socat -d -d TCP-LISTEN:{port},bind=127.0.0.1,fork,nodelay UNIX-CONNECT:{socket}",
            hosts.name
        )
    };
    let proxies =
        [1, 2, 3, 4, 5, 6].map(|host| stage.spawn(&mut stage.command("ip", &proxy(host))));
    proxies
        .iter()
        .for_each(|proxy| drop(proxy.says("listening on")));

    let root = format!(
        "s3://{}/{}",
        std::env::var("MR_TEST_BUCKET").unwrap(),
        hosts.name
    );
    stage
        .mr(&format!("run grep . in -o {root}/in --whole-files"))
        .succeeds();
    let coordinator = |host| {
        hosts.mr(
            host,
            OWN_DISK,
            &format!("coordinator --listen 10.77.0.{host}:7000 --state {root}/state"),
        )
    };
    let leader = coordinator(1);
    leader.says("leading");
    let standby = coordinator(2);
    standby.says("standing by");

    let on = "--coordinator 10.77.0.1:7000,10.77.0.2:7000";
    let [doomed, _second, _third] =
        [3, 4, 5].map(|host| hosts.mr(host, OWN_DISK, &format!("worker {on} --slots 1")));
    stage.hold("reduce-7");
    let job = |name| {
        stage
            .job(&format!("{on} -o {root}/{name} --no-backups"))
            .replace(" in ", &format!(" {root}/in "))
    };
    let mut runs = vec![
        hosts.puppet(6, "", &job("a")),
        hosts.puppet(6, "", &job("b")),
    ];
    stage.await_calls("start reduce-7", 2);
    runs.push(hosts.mr(
        6,
        "",
        &format!("run wc {root}/in -o {root}/c {on} --split-size 100 --reducers 5"),
    ));
    crate::harness::until("the third job", || {
        (leader.stderr().matches("submitted").count() == 3).then_some(())
    });
    drop((leader, doomed));
    stage.release("reduce-7");
    for (run, name) in runs.iter_mut().zip(["a", "b", "c"]) {
        run.succeeds();
        stage
            .mr(&format!("run sort {root}/{name} -o {name}"))
            .succeeds();
        stage.assert_answer_in(name);
    }
    standby.says("leading");
}

#[test]
#[ignore = "needs root"]
fn a_user_and_a_worker_who_share_no_writable_folder_with_the_coordinator_print_an_output() {
    const READ_ONLY: &str = "mount --bind -o ro \"$PWD\" \"$PWD\"";
    over_both(|stage| {
        let hosts = Hosts::new(stage, 3);
        let _coordinator = hosts.mr(1, "", &format!("coordinator {LISTEN} --state state"));
        let _worker = hosts.mr(2, OWN_DISK, WORKER);
        let job = "run wc in -o - --reducers 3 --coordinator 10.77.0.1:7000";
        stage.assert_is_answer(&hosts.mr(3, READ_ONLY, job).succeeds().stdout());
    });
}
