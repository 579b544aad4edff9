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
awk '/^\[/ { keep = /^\[workspace/ } keep && !/^default-members/' "$root/Cargo.toml" >"$copy/Cargo.toml"
cd "$copy"
export CARGO_TARGET_DIR="$copy/target"

# sabotage NAME FILE SED_SCRIPT EXPECTED_MESSAGE
sabotage() {
    file=crates/mr-core/src/scheduler/$2
    sed "$3" "$root/$file" >"$file"
    if cmp -s "$root/$file" "$file"; then
        echo "$1: the edit no longer applies to $file" >&2
        exit 1
    fi
    RUSTFLAGS=-Awarnings cargo build --quiet -p mr-sim
    if ! target/debug/mr-sim 0..2000 2>&1 | grep "^seed .*$4" >caught; then
        echo "$1: not caught" >&2
        exit 1
    fi
    echo "$1: $(cat caught)"
    cp "$root/$file" "$file"
}

sabotage "fencing" attempts.rs \
    's/reporter.position(report.attempt) else { return }/reporter.position(report.attempt) else {\
        let late = self.timeline.iter().find(|it| it.attempt == report.attempt).cloned();\
        if let (Some(late), Outcome::Succeeded(output)) = (late, report.outcome) {\
            if self.jobs.contains_key(\&late.job) { self.succeed(\&late, output) }\
        }\
        return }/' \
    "after it had ended"

sabotage "rerun of lost maps" workers.rs \
    's/relocate_held(id, |_| Location::Nowhere)/relocate_held(id, |_| Location::Awaited)/' \
    "never ended"

sabotage "persist before acting" jobs.rs \
    's/(State::Computed, issued)/(State::Computed, 0)/; s/^    pub(super) fn finish_if_computed.*/&\
        self.finish(id); self.open_gates(0) } fn finish(\&mut self, id: JobId) {/' \
    "durable"
