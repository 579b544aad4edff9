# shellcheck shell=bash source-path=SCRIPTDIR
# Runs the batch script on three Slurm nodes, of which only the first sees the job's files.
# shellcheck source=common.sh
. ../deploy/check/common.sh

hosts node1 node2 node3
words
mkdir -m 1777 scratch marks
export SLURM_CONF=$PWD/slurm.conf TMPDIR=$PWD/scratch
# Nothing but these hosts can reach this network, so Slurm needs no munge.
cat >slurm.conf <<END
ClusterName=check
SlurmctldHost=head
AuthType=auth/none
CredType=cred/none
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
StateSaveLocation=$PWD/controller
SlurmdSpoolDir=$PWD/%n
SlurmdPidFile=$PWD/%n.pid
NodeName=node[1-3] CPUs=4 RealMemory=8192
PartitionName=all Nodes=ALL Default=YES
END
# No cgroup is used, but slurmd refuses to start if it has to guess their version.
echo CgroupPlugin=cgroup/v1 >cgroup.conf
mkdir controller node{1..3}
slurmctld -D >slurmctld.log 2>&1 &
await scontrol ping
for node in node{1..3}; do
    # shellcheck disable=SC2016
    ip netns exec "$node" unshare --uts sh -ec \
        'hostname "$0"; [ "$0" = node1 ] || mount -t tmpfs tmpfs data; exec slurmd -D' "$node" >"$node.log" 2>&1 &
done

is_idle() { [[ $(sinfo -h -o '%D %t') == '3 idle' ]]; }
has_ended() { [[ -z $(squeue -h -j "$job") ]]; }
submit() {
    await is_idle
    install -o nobody /dev/null job.log
    job=$("${as_nobody[@]}" sbatch --parsable --nodes=3 --mem=2G --output=job.log "$deploy/slurm/mr.sbatch" "$@")
}
ends_with() {
    await has_ended
    scontrol show job "$job" | grep "$1" >/dev/null || fail "no $1 in $(scontrol show job "$job")"
    # A job that is suspended keeps its finished outputs.
    [[ $1 == JobState=CANCELLED || -z $(ls -A scratch) ]] || fail "scratch files are left: $(ls -A scratch)"
}

echo "slurm: word count over QUIC"
submit wc data/words -o data/counts --split-size 64K --reducers 3
ends_with JobState=COMPLETED
is_right data/counts

echo "slurm: a missing input fails the job"
submit wc data/missing -o data/none
ends_with JobState=FAILED
grep -q data/missing job.log || fail "the log does not name the input"

# Each map says where it runs. All but the first then wait, which holds the job until the check lets it go.
mapper="touch $PWD/marks/\$(hostname) $PWD/marks/map-\$\$
    mkdir $PWD/marks/first 2>/dev/null || until [ -e $PWD/marks/go ]; do sleep 0.2; done
    tr ' ' '\n' | grep ."
held=(stream --mapper "$mapper" --reducer "cut -f1 | uniq -c | awk '{ print \$2, \$1 }' OFS='\t'" data/words --split-size 64K)
hold() {
    rm -rf marks/*
    submit "${held[@]}" "$@"
    await ls marks/node{1..3}
}
sed -i 's| |\t|' expected

echo "slurm: scripts over TCP, with a worker killed"
MR_TRANSPORT=tcp hold -o data/killed
victim=$(ip netns pids node3 | grep -xFf <(pgrep -x mr))
kill -KILL "$victim"
# Nobody is left to remove this one's scratch files.
await test ! -e "/proc/$victim"
touch marks/go
await has_ended
find scratch -mindepth 1 -delete
ends_with JobState=COMPLETED
is_right data/killed

echo "slurm: scancel suspends a job with --state, and the same command resumes it"
hold -o data/resumed --state data/state
# Only a job with a finished task is kept. There are twelve slots, so one has finished when a thirteenth starts.
has_finished_task() { (($(find marks -name 'map-*' | wc -l) > 12)); }
await has_finished_task
scancel "$job"
ends_with JobState=CANCELLED
[[ -n $(ls data/state) && ! -e data/resumed/_SUCCESS ]] || fail "the job was not suspended"
touch marks/go
submit "${held[@]}" -o data/resumed --state data/state
ends_with JobState=COMPLETED
is_right data/resumed
