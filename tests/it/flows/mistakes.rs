//! What a user is told when a flow or its input is wrong.

use mr::Run;

use crate::harness::{Sandbox, example};

#[track_caller]
fn assert_fails(run: Run, words: &[&str]) {
    let message = run
        .max_attempts(1)
        .collect::<u64>()
        .unwrap_err()
        .to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

#[test]
fn a_bad_line_is_named_or_skipped_in_each_source() {
    let sandbox = Sandbox::new();
    let run = Run::flow(|flow| {
        let numbers = |name| {
            flow.input(name)
                .lines()
                .try_map(|line| Ok(line.parse::<u64>()?))
        };
        numbers("a").union(numbers("b")).write_lines()
    });
    let run = run
        .input(sandbox.write("a", "1\nx\n"))
        .input(sandbox.write("b", "y\n2\n"));
    let run = run.output(sandbox.path("out"));
    let message = run.clone().run().unwrap_err().to_string();
    assert!(
        message.contains("a, line 2") || message.contains("b, line 1"),
        "{message}"
    );
    assert_eq!(run.skip_bad(2).run().unwrap().counter("mr.skipped"), 2);
    assert_eq!(sandbox.output("out"), "1\n2\n");
    assert_eq!(
        crate::harness::names(&sandbox.path("out/_skipped")).len(),
        2
    );
}

#[test]
fn a_bad_item_in_a_batch_is_not_skipped_with_its_neighbours() {
    let sandbox = Sandbox::new();
    let run = Run::flow(|flow| {
        let batches = flow.lines().map(str::to_owned).map_batches(2, Ok);
        batches
            .try_map(|line| Ok(line.parse::<u64>()?))
            .write_records()
    });
    assert_fails(
        run.input(sandbox.write("in", "x\n1\n")).skip_bad(5),
        &["batch", "invalid digit"],
    );
}

#[test]
fn an_error_after_a_shuffle_names_its_stage_and_its_key() {
    let run = Run::flow(|flow| {
        let groups = flow
            .from_items([((1u8, 'a'), 5u64)])
            .group_by_key()
            .named("checks");
        groups
            .try_map::<u64>(|_| mr::bail!("no good"))
            .write_records()
    });
    assert_fails(run, &["checks: key (1, 'a'): no good"]);
}

#[test]
fn side_data_that_cannot_be_loaded_fails_the_run() {
    let run = Run::flow(|flow| {
        let factor = flow.side::<u64>(|_| mr::bail!("no model"));
        flow.from_items([1])
            .map(move |number| number * *factor)
            .write_records()
    });
    assert_fails(run, &["setup", "no model"]);
}

#[test]
fn wrong_inputs_are_answered_with_the_right_ones() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "");
    for inputs in [
        "",
        "in",
        "in in in",
        "--input visits=in",
        "--input visits=in --input user=in",
    ] {
        let mut command = sandbox.command(
            example("left_join"),
            &format!("run left-join {inputs} -o out"),
        );
        sandbox
            .spawn(&mut command)
            .fails(2, &["--input visits=PATH --input users=PATH"]);
    }
}

#[test]
fn a_bad_match_is_not_skipped_with_the_line_that_it_matches() {
    let sandbox = Sandbox::new();
    let run = Run::flow(|flow| {
        let right = flow.from_items([(1, "x".to_owned()), (1, "5".to_owned())]);
        let joined = flow.lines().map(|line| (line.len(), ())).join(right);
        joined
            .try_map(|(_, ((), text))| Ok(text.parse::<u64>()?))
            .write_records()
    });
    assert_fails(
        run.input(sandbox.write("in", "a\n")).skip_bad(5),
        &["join", "invalid digit"],
    );
}
