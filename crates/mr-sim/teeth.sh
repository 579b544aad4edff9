#!/bin/sh
# Shows that the simulator has teeth. In a temporary copy it breaks the scheduler in one way at a
# time, and demands that some seed fails for the expected reason.
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
mkdir "$copy/crates"
cp -R "$root/crates/mr-core" "$root/crates/mr-sim" "$copy/crates"
cp "$root/Cargo.lock" "$copy"
# Only the workspace's tables: the root package's sources are not copied.
awk '/^\[/ { keep = /^\[workspace/ } keep' "$root/Cargo.toml" |
    sed '/^default-members/,/^]/d' >"$copy/Cargo.toml"
cd "$copy"
export CARGO_TARGET_DIR="$copy/target" CARGO_INCREMENTAL=1 CARGO_PROFILE_DEV_DEBUG=false
export RUSTFLAGS=-Awarnings

# sabotage NAME FILE OLD_TEXT NEW_TEXT EXPECTED_MESSAGE
sabotage() {
    file=crates/mr-core/src/$2
    if [ "$(grep -cF -- "$3" "$root/$file")" != 1 ]; then
        echo "$1: the edit no longer applies, since $file does not have '$3' once" >&2
        exit 1
    fi
    OLD=$3 NEW=$4 awk '{
        at = index($0, ENVIRON["OLD"])
        if (at) $0 = substr($0, 1, at - 1) ENVIRON["NEW"] substr($0, at + length(ENVIRON["OLD"]))
        print
    }' "$root/$file" >"$file"
    cargo build --quiet -p mr-sim
    target/debug/mr-sim 0..5000 >said 2>&1 || true
    if ! grep "^seed .*$5" said >caught; then
        echo "$1: not caught for the expected reason, '$5':" >&2
        cat said >&2
        exit 1
    fi
    echo "$1: $(cat caught)"
    cp "$root/$file" "$file"
}

sabotage "broken fencing" scheduler/attempts.rs \
    'self.take_late_output(worker, &report);' \
    'let late = self.timeline.iter().find(|it| it.attempt == report.attempt).cloned();
    match (late, report.outcome.clone()) {
        (Some(late), Outcome::Succeeded(output)) if self.jobs.contains_key(&late.job) => {
            self.succeed(&late, output)
        }
        _ => self.take_late_output(worker, &report),
    }' \
    "won after it had ended"

sabotage "acting before persisting" scheduler/jobs.rs \
    'job.gate = issued;' 'job.gate = 0;' \
    "before .* durable"

sabotage "a missed lineage rerun" job/demand.rs \
    'let waits = demands[reader].is_wanted' 'let waits = !standings[reader].all_won' \
    "never ended"

sabotage "an output freed too early" job/demand.rs \
    'input.is_needed |= may_run;' 'input.is_needed |= waits;' \
    "freed while an unfinished task may read it"

sabotage "an output freed before persisting" job/review.rs \
    '.or_insert(gate);' '.or_insert(0);' \
    "freed before its readers' winners were durable"

sabotage "a changed digest that voids nothing" job/mod.rs \
    'self.void(stage);' '' \
    "valid winners"

sabotage "a spread join that misses rows" job/mod.rs \
    '&& piece.edge == inputs.len()' '' \
    "differs from a sequential run"

sabotage "outputs in the order of their tasks" job/stage.rs \
    '(stretch.planned, stretch.items.start)' 'index' \
    "its items\\|other winners\\|valid winners"

sabotage "a rerun that stops early" job/mod.rs \
    'may_stop: self' 'may_stop: true || self' \
    "may stop early only until it has a winner"

sabotage "a snapshot without its cuts" job/summary.rs \
    'in stage.cuts() {' 'in stage.cuts().iter().filter(|_| stage.all_won()) {' \
    "journal\\|snapshot"
