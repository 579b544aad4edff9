#!/bin/bash
# Checks the files in this folder against the real tools; docs/deploy.md says how far.
#
#     deploy/check.sh PATH/TO/mr [slurm] [kubernetes] [systemd]
#
# Needs root on Debian, and micromamba for `kubernetes`. It installs what is missing. Each part runs in
# network, mount and process namespaces of its own, so no server is reachable from outside or outlives it.
set -euo pipefail

deploy=$(dirname "$(realpath "$0")")
tools=${XDG_CACHE_HOME:-$HOME/.cache}/mr/kubernetes-1.34
policy=/usr/sbin/policy-rc.d

usage() {
    echo "usage, as root: $0 PATH/TO/mr [slurm] [kubernetes] [systemd]" >&2
    exit 2
}

# Installs Debian packages without starting their services.
debian() (
    missing=()
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if [[ ! -e $policy ]]; then
        trap 'rm -f "$policy"' EXIT
        printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$policy"
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends -o DPkg::Lock::Timeout=120 \
        "${missing[@]}" >/dev/null
)

[[ $EUID == 0 && -f ${1:-} && -x $1 ]] || usage
mr=$1
shift
(($#)) || set -- slurm kubernetes systemd
for part; do [[ $part =~ ^(slurm|kubernetes|systemd)$ ]] || usage; done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$deploy" "$work/deploy"
install -D "$mr" "$work/bin/mr"
chmod -R a+rX "$work"

for part; do
    began=$SECONDS
    case $part in
    slurm) debian iproute2 procps slurm-wlm ;;
    systemd) debian iproute2 curl systemd ;;
    kubernetes)
        debian iproute2 curl jq openssl
        if [[ ! -x $tools/bin/kube-apiserver ]]; then
            micromamba create -qy -p "$tools" -c conda-forge kubernetes-server=1.34 kubernetes-client=1.34 etcd
        fi
        ;;
    esac
    install -d "$work/$part"
    # An empty environment keeps the caller's clusters, proxies and keys out of it.
    env -i -C "$work/$part" HOME="$work/$part" LC_ALL=C PATH="$work/bin:/usr/sbin:/usr/bin:$tools/bin" \
        timeout --foreground -s KILL 180 unshare --net --mount --uts --pid --mount-proc --kill-child \
        bash "$work/deploy/check/$part.sh"
    echo "$part: passed in $((SECONDS - began)) s"
done
