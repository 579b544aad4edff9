#!/bin/bash
#SBATCH --job-name=mr
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --no-kill
#
# Runs one job, with its coordinator on the first node and a worker on every node.
# The arguments are those of `mr run`:
#
#     sbatch --nodes=8 --mem=32G mr.sbatch wc books -o counts
#
# MR            the program, at the same path on every node [mr, from PATH]
# MR_TRANSPORT  quic or tcp [quic]
# MR_HOST       where the nodes reach the first one [its address in Slurm]
# MR_PORT       the coordinator's port [20000 to 29999, by the job's id]
set -u

: "${SLURM_JOB_ID:?submit this script with sbatch}"
mr=$(command -v "${MR:-mr}") || { echo "${MR:-mr} is not a program; set MR to its path" >&2; exit 2; }
transport=${MR_TRANSPORT:-quic}
host=${MR_HOST:-$(scontrol show node "$SLURMD_NODENAME" | sed -n 's/.*NodeAddr=\([^ ]*\).*/\1/p')}
port=${MR_PORT:-$((20000 + SLURM_JOB_ID % 10000))}
if [[ $host == *:* && $host != \[* ]]; then host="[$host]"; fi

# Not every site enforces an allocation with cgroups, which the defaults follow.
cpus=${SLURM_CPUS_PER_TASK:-1}
megabytes=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * cpus))}
share=(--slots "$cpus")
if ((megabytes > 0)); then share+=(--memory "$((megabytes / 2))M"); fi

# The secret is good for this job only. Each process reads it from a pipe, so no disk ever holds it.
secret=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export -n secret
export MR_SECRET_FILE=/dev/stdin

# At a time limit or scancel, Slurm sends SIGTERM to every process. This one stays to see them out.
trap : TERM

printf %s "$secret" | "$mr" run "$@" --listen "[::]:$port" --transport "$transport" &
run=$!
# The other workers take over from one that dies, so that must not end the step.
printf %s "$secret" | srun --ntasks-per-node=1 --cpus-per-task="$cpus" --export=ALL --input=all --label \
    --no-kill --kill-on-bad-exit=0 --wait=0 \
    "$mr" worker --coordinator "$host:$port" --transport "$transport" "${share[@]}" &
workers=$!

is_running() { kill -0 "$1" 2>/dev/null; }

alone=0
while is_running "$run"; do
    if ! is_running "$workers" && ((++alone == 30)); then
        echo "no worker has been running for 30 s; giving up" >&2
        kill "$run"
    fi
    sleep 1
done
wait "$run"
status=$?

# Workers leave when the job ends, unless they never reached it or it was suspended. Those get SIGINT,
# which lets them remove their scratch files.
for _ in {1..10}; do
    is_running "$workers" || break
    scancel --quiet --signal=INT "$SLURM_JOB_ID"
    sleep 1
done
exit "$status"
