# shellcheck shell=bash source-path=SCRIPTDIR
# Applies the manifests to an API server, then runs the pods' commands as processes. No container is started.
# shellcheck source=common.sh
. ../deploy/check/common.sh

coordinators=(mr-coordinator-{0,1}.mr-coordinator)
hosts "${coordinators[@]}" worker0 worker1
words

echo "kubernetes: strict validation, under the restricted pod security standard"
etcd --data-dir etcd >etcd.log 2>&1 &
etcd=$!
openssl genrsa -out accounts.key 2048 2>/dev/null
token=$(openssl rand -hex 16)
(umask 077 && echo "$token,check,check,system:masters" >tokens && cat >config) <<END
apiVersion: v1
kind: Config
current-context: check
contexts: [{name: check, context: {cluster: check, user: check, namespace: mr}}]
clusters: [{name: check, cluster: {server: "https://127.0.0.1:6443", certificate-authority: tls/apiserver.crt}}]
users: [{name: check, user: {token: "$token"}}]
END
export KUBECONFIG=$PWD/config
kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 --advertise-address=192.0.2.1 \
    --cert-dir=tls --token-auth-file=tokens --authorization-mode=RBAC --service-cluster-ip-range=198.51.100.0/24 \
    --service-account-issuer=check --service-account-{,signing-}key-file=accounts.key >apiserver.log 2>&1 &
apiserver=$!
await kubectl get --raw /readyz

apply() { kubectl apply --server-side --validate=strict --warnings-as-errors "$@"; }
apply -k "$deploy/kubernetes" >apply.log
for mistake in s/fsGroup/fsGruop/ 's/runAsNonRoot: true/runAsNonRoot: false/'; do
    kubectl kustomize "$deploy/kubernetes" | sed "$mistake" >mistaken.yaml
    if apply --dry-run=server -f mistaken.yaml >mistaken.log 2>&1; then fail "$mistake was accepted"; fi
done
for workload in statefulset/mr-coordinator deployment/mr-worker; do
    kubectl get "$workload" -o json | jq '.spec.template + {apiVersion: "v1", kind: "Pod"} | .metadata.name = "pod"' >"${workload#*/}.json"
    apply --dry-run=server -f "${workload#*/}.json" >>apply.log
done
# A folder stands in for the bucket.
kubectl get configmap "$(jq -r '.spec.containers[0].envFrom[0].configMapRef.name' mr-worker.json)" -o json |
    jq --arg state "$PWD/data/state" '.data | .MR_STATE = $state' >settings.json
kill -KILL "$apiserver" "$etcd"
wait "$apiserver" "$etcd" 2>/dev/null || true

echo "kubernetes: the pods' commands run a job, before and after the leader is killed"
openssl rand -hex 32 >secret
install -d -o nobody scratch
start() {
    local arguments
    mapfile -t arguments < <(jq -r --slurpfile settings settings.json --arg scratch "$PWD/scratch" \
        '.spec.containers[0].args[] | sub("=/scratch"; "=" + $scratch) | gsub("\\$\\((?<name>\\w+)\\)"; $settings[0][.name])' "$2.json")
    MR_SECRET_FILE=$PWD/secret ip netns exec "$1" "${as_nobody[@]}" mr "${arguments[@]}" >"$1.log" 2>&1 &
}
probe() {
    jq -r '.spec.containers[0] | "\(.ports[0].containerPort)\(.readinessProbe.httpGet.path)"' mr-coordinator.json
}
addresses=$(jq -r .MR_COORDINATORS settings.json)
start "${coordinators[0]}" mr-coordinator
leader=$!
start worker0 mr-worker
start worker1 mr-worker
count_words "$addresses" "$PWD/secret"
start "${coordinators[1]}" mr-coordinator
# A standby that failed its probe would be restarted for ever.
for host in "${coordinators[@]}"; do await curl -fsS "http://$host:$(probe)"; done
kill -KILL "$leader"
wait "$leader" 2>/dev/null || true
count_words "$addresses" "$PWD/secret"
