#!/usr/bin/env bash
# Measures one stream over TCP and over QUIC: on loopback, and between two network namespaces at a
# 1500-byte MTU, with loss, and with delay. CPU time is that of both ends together.
#
# Usage: sudo bench/links.sh [SECONDS for each measurement]
# Needs Debian's iproute2, ethtool, nftables, vde-switch and vde-wirefilter. Delay comes from
# wirefilter, which works on kernels without netem but copies each packet, and so caps that link's rate.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-3}
for tool in ip ethtool nft vde_switch wirefilter; do
    command -v $tool >/dev/null || { echo "$tool is missing; see the top of $0" >&2; exit 1; }
done
cargo build --quiet --release -p mr-transport-quic --example throughput
throughput=${CARGO_TARGET_DIR:-target}/release/examples/throughput

scratch=$(mktemp -d)
export MR_SECRET_FILE=$scratch/secret
server=mr-server-$$ client=mr-client-$$

clean_up() {
    for host in $server $client; do
        ip netns pids $host | xargs -r kill || true
        ip netns delete $host || true
    done
    rm -rf "$scratch"
}
trap clean_up EXIT
for host in $server $client; do
    ip netns add $host
    ip -n $host link set lo up
done

on() { ip netns exec "$@"; }

# attach HOST DEVICE ADDRESS
attach() {
    ip -n "$1" address add "$3/24" dev "$2"
    ip -n "$1" link set "$2" up
}

# measure LINK SERVER_IP CLIENT_HOST
measure() {
    local TIMEFORMAT='%U %S' limit=$((seconds + 15))
    for protocol in tcp quic; do
        { time {
            on $server timeout $limit "$throughput" $protocol serve "$2:0" | {
                read -r address
                on "$3" timeout $limit "$throughput" $protocol fetch "$address" --seconds "$seconds"
            }
        } >"$scratch/rate" 2>&3; } 3>&2 2>"$scratch/cpu"
        paste "$scratch/cpu" "$scratch/rate" | awk -v link="$1" -v protocol=$protocol \
            '{ printf "%-18s %-9s %8.1f %10.2f %11.1f\n", link, protocol, $3, ($1 + $2) / $5 * 1000, $7 }'
    done
}

printf '%-18s %-9s %8s %10s %11s\n' link transport MB/s 'CPU s/GB' 'connect ms'
measure loopback 127.0.0.1 $server

ip -n $server link add wire type veth peer name wire netns $client
attach $server wire 10.0.1.1
attach $client wire 10.0.1.2
measure 'MTU 1500' 10.0.1.1 $client

# Without segmentation offload a drop takes one packet, as on a wire, and not a batch of them.
on $server ethtool -K wire tso off tx-udp-segmentation off >/dev/null
for host in $server $client; do
    on $host nft -f - <<<'table inet loss {
        chain input { type filter hook input priority 0; iifname wire numgen random mod 100 == 0 drop; }
    }'
done
measure '1% loss' 10.0.1.1 $client

# Both taps are opened in the server's namespace; then one moves to the client's.
for tap in near far; do ip -n $server tuntap add $tap mode tap; done
on $server vde_switch --daemon --hub --tap near --sock "$scratch/hub" </dev/null >"$scratch/log" 2>&1
on $server setsid -f sh -c "sleep infinity | wirefilter -v '$scratch/hub:tap://far' -d 10" \
    </dev/null >>"$scratch/log" 2>&1
ip -n $server link set far up
for _ in {1..100}; do
    [[ $(ip -n $server link show far) == *LOWER_UP* ]] && break
    sleep 0.05
done
ip -n $server link set far netns $client
attach $server near 10.0.2.1
attach $client far 10.0.2.2
measure '20 ms round trip' 10.0.2.1 $client
