//! The examples give the right answers.

use crate::harness::{Sandbox, example, names, sorted};

fn run(sandbox: &Sandbox, name: &str, arguments: &str) {
    sandbox
        .spawn(&mut sandbox.command(example(name), arguments))
        .succeeds();
}

#[test]
fn anagrams_over_quic() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "Listen, a silent night.\nThe thing is silent.\n");
    run(
        &sandbox,
        "anagrams",
        "run anagrams in -o out --workers 2 --split-size 9",
    );
    assert_eq!(sandbox.output("out"), "listen silent\nnight thing\n");
}

#[test]
fn a_transport_of_ones_own_conforms_and_carries_a_job() {
    run(&Sandbox::new(), "unix_sockets", "");
}

#[test]
fn visitors_and_their_join_with_users() {
    let sandbox = Sandbox::new();
    sandbox.write("visits", "a\t/z\t5\nb\t/x\t1\na\t/y\t3\nc\t/x\t9\n");
    sandbox.write("users", "b\tsecond\na\tfirst\nd\tfourth\nb\tother\n");
    run(&sandbox, "visitors", "run visitors visits -o seen");
    assert_eq!(
        sandbox.output("seen"),
        "a\t2\t5\t/y\nb\t1\t1\t/x\nc\t1\t9\t/x\n"
    );
    run(
        &sandbox,
        "join",
        "run join --input users=users --input visits=visits -o out --reducers 3 --split-size 9",
    );
    assert_eq!(
        sorted(&sandbox.output("out")),
        "a\tfirst\t/y\t3\na\tfirst\t/z\t5\nb\tother\t/x\t1\nb\tsecond\t/x\t1\n"
    );
}

#[test]
fn clicks_in_time_order_by_site() {
    let sandbox = Sandbox::new();
    let clicks = [
        ("shop", "v", 10, "/pay"),
        ("news", "v", 5, "/"),
        ("shop", "w", 1, "/"),
        ("shop", "v", -2, "/"),
        ("shop", "v", 9, "/cart"),
    ];
    let json = clicks.map(|(site, visitor, time, page)| {
        format!(r#"{{"site":"{site}","visitor":"{visitor}","time":{time},"page":"{page}"}}"#)
    });
    sandbox.write("in", json.join("\n"));
    run(&sandbox, "clicks", "run clicks in -o out --split-size 60");
    assert_eq!(names(&sandbox.path("out")), ["_SUCCESS", "news", "shop"]);
    assert_eq!(
        std::fs::read_to_string(sandbox.path("out/shop/mr-out-0")).unwrap(),
        "v: / /cart /pay\nw: /\n"
    );
}

#[test]
fn pagerank_converges_here_and_on_a_cluster() {
    let sandbox = Sandbox::new();
    sandbox.write("links", "0\t1\n0\t2\n1\t2\n2\t0\n3\t2\n");
    run(&sandbox, "pagerank", "links here");
    // The solution of the graph's four linear equations.
    let exact = [1.490, 0.783, 1.577];
    let output = sandbox.output("here");
    let ranks: Vec<f64> = output
        .lines()
        .map(|line| line[2..].parse::<f64>().unwrap() / 1e9)
        .collect();
    assert!(
        ranks.len() == 3
            && ranks
                .iter()
                .zip(exact)
                .all(|(rank, exact)| (rank - exact).abs() < 0.02),
        "{output}"
    );

    let coordinator = sandbox.mr("coordinator --listen 127.0.0.1:0 --state state");
    let _worker = sandbox.mr(&format!("worker --coordinator {}", coordinator.address()));
    sandbox.write("chain", "0\t1\n1\t2\n");
    run(
        &sandbox,
        "pagerank",
        &format!("chain there {}", coordinator.address()),
    );
    assert_eq!(sandbox.output("there"), "1\t277500000\n2\t385875000\n");
}
