# shellcheck shell=bash source-path=SCRIPTDIR
# Verifies the units, then runs their commands with the example settings. systemd itself is not started.
# shellcheck source=common.sh
. ../deploy/check/common.sh

hosts
words
mount --bind ../bin /usr/local/bin

echo "systemd: verify"
# An unknown or misspelt setting is only a warning, so any output fails.
systemd-analyze verify "$deploy"/systemd/*.service >verify.log 2>&1
[[ ! -s verify.log ]] || fail "systemd-analyze has warnings"
for unit in "$deploy"/systemd/*.service; do
    systemd-analyze security --offline=true --threshold=20 "$unit" >security.log || fail "$unit is too exposed"
done
mkdir -p root/etc
systemd-sysusers --root="$PWD/root" "$deploy/systemd/mr.sysusers" 2>sysusers.log
grep -q '^mr:' root/etc/passwd || fail "no user was made"

echo "systemd: the units' commands run a job"
mount -t tmpfs tmpfs /var/lib
mount -t tmpfs tmpfs /var/cache
install -d -o nobody /var/lib/mr /var/cache/mr
head -c 32 /dev/urandom | base64 >secret
mapfile -t settings < <(grep '^[A-Z]' "$deploy/systemd/env")
start() {
    env "${settings[@]}" CREDENTIALS_DIRECTORY="$PWD" "${as_nobody[@]}" \
        sh -fc "exec $(sed -n 's/^ExecStart=//p' "$deploy/systemd/mr-$1.service")" >"$1.log" 2>&1 &
}
start coordinator
start worker
worker=$!
await curl -fsS http://127.0.0.1:7080/healthz
count_words localhost:7000 "$PWD/secret"
kill "$worker"
wait "$worker" || fail "the worker did not stop cleanly"
