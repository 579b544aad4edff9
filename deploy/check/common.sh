# shellcheck shell=bash
# What the parts of ../check.sh share. Each starts in an empty folder, with `mr` on its PATH.
set -euo pipefail
umask 022

if [[ $$ != 1 ]]; then
    echo "this changes mounts and networks, so run it through deploy/check.sh" >&2
    exit 2
fi
trap '(($? == 0)) || tail -v -n 15 ./*.log >&2' EXIT

# shellcheck disable=SC2034 # The parts use it.
deploy=$(realpath ../deploy)
as_nobody=(setpriv --reuid=nobody --regid=nogroup --clear-groups)

fail() {
    echo "failed: $*" >&2
    exit 1
}

# Tries a command until it succeeds, for up to a minute.
await() {
    local deadline=$((SECONDS + 60))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || fail "waited too long for: $*"
        sleep 0.2
    done
}

# Makes a test host for each name, on one bridge with this namespace, which is `head`.
hosts() {
    local name number=1
    mount -t tmpfs tmpfs /run
    hostname head
    printf '127.0.0.1 localhost\n192.0.2.1 head\n' >hosts
    mount --bind hosts /etc/hosts
    ip link set lo up
    ip link add lan up type bridge
    ip address add 192.0.2.1/24 dev lan
    for name; do
        ip netns add "$name"
        ip link add "host$((++number))" up master lan type veth peer name eth0 netns "$name"
        ip -n "$name" address add "192.0.2.$number/24" dev eth0
        ip -n "$name" link set eth0 up
        ip -n "$name" link set lo up
        echo "192.0.2.$number $name" >>hosts
    done
}

# Writes input to the folder data, and what word count makes of it to the file expected.
words() {
    mkdir -p data
    seq 200000 | sed 's/.../& /' | tr 0-9 a-j >data/words
    tr ' ' '\n' <data/words | grep . | sort | uniq -c | awk '{ print $2, $1 }' >expected
    chown -R nobody data
}

is_right() {
    [[ -e $1/_SUCCESS ]] || fail "$1 is not complete"
    sort "$1"/mr-out-* | cmp - expected || fail "$1 is wrong"
}

# Submits word count to the coordinators $1 with the secret in the file $2.
count_words() {
    MR_SECRET_FILE=$2 timeout 60 "${as_nobody[@]}" \
        mr run -q wc data/words -o data/counts --split-size 64K --reducers 3 --coordinator "$1"
    is_right data/counts
    rm -r data/counts
}
