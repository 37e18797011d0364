#!/bin/bash
# Trains until the run is finished. After a fault it starts again on the nodes that it has, without
# a host that is blamed twice. After a signal, at the time limit or with a dead node, it requeues.
#
#   sbatch -N2 --ntasks-per-node=8 --gpus-per-node=8 -c4 --mem=0 -t 24:00:00 \
#     slurm/train.sbatch CONFIG [key=value...] --out RUN
#
#SBATCH --job-name=headroom
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@30

# Load your site's modules here.
headroom=${HEADROOM:-$(command -v build/headroom || echo headroom)}
launcher=${HEADROOM_LAUNCHER:-srun} # Or mpirun, where `srun --mpi=list` has no pmix.
patience=${HEADROOM_RESTARTS:-3}    # Restarts in a row that may bring no new checkpoint.

say() { echo "$(date '+%F %T') job $SLURM_JOB_ID: $*" >&2; }
commas() { (IFS=, && echo "$*"); }
newest_step() { find "$run/checkpoints" -maxdepth 1 -printf '%f\n' 2>/dev/null |
  sed -n 's/^step-\([0-9]*\)$/\1/p' | sort -n | tail -n 1; }

run='' previous=''
for word; do
  [[ $previous == --out ]] && run=$word
  [[ $word == --out=* ]] && run=${word#--out=}
  previous=$word
done
[[ $run ]] || { say "give CONFIG [key=value...] --out RUN" && exit 2; }
[[ $run == /* ]] || run=$PWD/$run
[[ $launcher == srun || $launcher == mpirun ]] ||
  { say "HEADROOM_LAUNCHER is srun or mpirun, not $launcher" && exit 2; }

# To Slurm, the number of an array's last task means the whole array.
job=$SLURM_JOB_ID
[[ $job == "${SLURM_ARRAY_JOB_ID:-}" ]] && job+=_$SLURM_ARRAY_TASK_ID
# The user's own filters, such as SQUEUE_PARTITION, could hide the job and its nodes.
unset "${!SQUEUE_@}" "${!SINFO_@}"

tally=$run/restarts-$SLURM_JOB_ID blamed=$run/blamed-$SLURM_JOB_ID
# The ranks write here what no launcher's status tells: `saved`, `final STATUS`, `blame HOST`.
# Each start has its own, since a rank that was cut off may come back to write to the last one's.
outcomes=$run/outcome-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0} starts=0
trap 'rm -f "$outcomes"-*' EXIT

# Both launchers pass USR1 on to every rank. TERM would make them kill the ranks.
child='' stopping=false
trap 'stopping=true signalled=true; [[ $child ]] && kill -USR1 $child 2>/dev/null' USR1 TERM HUP XCPU

# A busy or restarting controller fails to answer for minutes, and so does a file server.
persist() {
  local pause
  for pause in 1 2 4 8 15 30 60 60 60 60; do
    "$@" && return
    sleep $pause
  done
  "$@"
}
ask_state() { state=$(squeue --noheader --states=all --jobs "$job" --format=%T) && [[ $state ]]; }

# Sets `excluded`, the `nodes` that are left, their `ranks`, and `slots`: HOST:RANKS for each.
choose_nodes() {
  local group node i=0 n times counts=()
  for group in ${SLURM_TASKS_PER_NODE//,/ }; do # As in 8(x3),4
    read -r n times <<<"${group//[^0-9]/ }"
    for _ in $(seq "${times:-1}"); do counts+=("$n"); done
  done
  mapfile -t excluded < <(sort "$blamed" 2>/dev/null | uniq --repeated)
  nodes=() slots=() ranks=0 shrunk=false
  for node in $(scontrol show hostnames "$SLURM_JOB_NODELIST"); do
    n=${counts[i++]}
    [[ " ${excluded[*]} " == *" $node "* ]] && shrunk=true && continue
    nodes+=("$node") slots+=("$node:$n") ranks=$((ranks + n))
  done
}

# Sets `status`.
train() {
  local start
  if [[ $launcher == srun ]]; then
    # --wait kills the peers of a dead rank. --kill-on-bad-exit would first give them the site's
    # KillWait, often 30 s, in which they cannot save.
    start=(srun --mpi=pmix --kill-on-bad-exit=0 --wait=3)
    # srun inherits --cpus-per-gpu, but not --cpus-per-task.
    start+=(${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"})
    $shrunk && start=(env -u SLURM_GPUS "${start[@]}" --nodes="${#nodes[@]}" --ntasks="$ranks"
      --nodelist="$(commas "${nodes[@]}")")
  else
    start=(mpirun --bind-to none -x HEADROOM_OUTCOME)
    $shrunk && start+=(--host "$(commas "${slots[@]}")" -n "$ranks")
  fi
  $shrunk && say "going on without $(commas "${excluded[@]}"), on $ranks of the job's ranks"
  persist rm -f "$run/finished" || exit 76
  starts=$((starts + 1))
  export HEADROOM_OUTCOME=$outcomes-$starts
  mkdir -p "$run" && : >"$HEADROOM_OUTCOME"
  $stopping && status=75 && return
  "${start[@]}" "$headroom" train "$@" &
  child=$!
  signalled=true
  while $signalled; do
    signalled=false
    wait $child
    status=$?
  done
  child=''
}

# Sets `culprits` to the nodes that the ranks have blamed, and `sound` to what Slurm thinks of all.
examine_nodes() {
  local node host condition hosts table
  hosts=" $(sed -n 's/^blame \([^.]*\).*/\1/p' "$HEADROOM_OUTCOME" | tr '\n' ' ')"
  culprits=() sound=true
  table=$(persist sinfo --noheader --all --Node --nodes="$(commas "${nodes[@]}")" --format='%N %n %T') || sound=false
  while read -r node host condition; do
    [[ $node && ($hosts == *" ${node%%.*} "* || $hosts == *" ${host%%.*} "*) ]] && culprits+=("$node")
    [[ $condition =~ down|drain|fail|\* ]] && sound=false
  done < <(sort --unique --key=1,1 <<<"$table")
}

# Slurm takes minutes to notice a dead node.
nodes_answer() {
  timeout --signal=KILL 30 env -u SLURM_GPUS srun --mpi=none --overlap --nodes="${#nodes[@]}" \
    --ntasks="${#nodes[@]}" --ntasks-per-node=1 --nodelist="$(commas "${nodes[@]}")" true </dev/null
}

# A job that excludes too many of its partition's nodes would wait for ever.
others_can_stand_in() {
  local all
  all=$(persist sinfo --noheader --Node --partition="$SLURM_JOB_PARTITION" --format=%N) || return 0
  (($(sort --unique <<<"$all" | grep -cvxF -f <(printf '%s\n' "${excluded[@]}")) >= SLURM_JOB_NUM_NODES))
}

# An earlier request may have got through unanswered, or the job may have been cancelled since.
try_requeue() {
  local answer
  ask_state || return
  [[ $state == RUNNING ]] || return 0
  answer=$(scontrol requeue "$job" 2>&1) && return
  say "scontrol requeue: $answer"
  [[ $answer == *disabled* ]] # The job or the site forbids it, so asking again is no use.
}

# Only a pending job's exclusions can be changed. The user's own are kept.
try_exclude() {
  local before
  before=$(squeue --noheader --states=all --jobs "$job" --format=%x) || return
  [[ $before == '(null)' ]] && before=''
  scontrol update JobId="$job" ExcNodeList="${before:+$before,}$(commas "${excluded[@]}")"
}

requeue() {
  local without=''
  ((${#excluded[@]} > 0)) && others_can_stand_in && without=$(commas "${excluded[@]}")
  say "status $status; requeueing${without:+ without $without}"
  trap '' TERM # A requeue sends it to this script and to its commands.
  persist try_requeue || say "Slurm does not take the request. Submit the job again to go on"
  [[ $without ]] && persist try_exclude
  exit "$status"
}

leave_excluded_nodes() {
  others_can_stand_in && requeue
  say "the run cannot go on without $(commas "${excluded[@]}"), and the partition has too few" \
    "other nodes; giving up. Have them mended, or submit it to another partition"
  exit "$status"
}

# The fault may well be the run folder's. A job that must leave its nodes cannot wait for it.
add_to_tally() { echo "status $status" >>"$tally" || $stopping; }

# Gives up at the end of its patience.
count_restart() {
  restarts=$(wc -l 2>/dev/null <"$tally") || restarts=0
  if ((restarts >= patience)); then
    say "status $status, and no new checkpoint in $patience restarts; giving up"
    exit "$status"
  fi
  if ! persist add_to_tally; then
    say "status $status, and $run cannot be written to; giving up"
    exit "$status"
  fi
  restarts=$((restarts + 1))
}

restarted=false
choose_nodes
if $shrunk && ((${#nodes[@]} == 0)); then
  status=76
  count_restart
  leave_excluded_nodes
fi
while true; do
  step_before=$(newest_step)
  train "$@"
  # A launcher can return 0 when it has lost a node, and 137 for a rank that was slow to exit.
  [[ -e $run/finished ]] && exit 0
  ((status == 0)) && status=76
  grep -qs '^saved' "$HEADROOM_OUTCOME" && status=75
  # Any status that the ranks do not call final is a fault: srun's 1 for a host's out-of-memory
  # kill, or the number of an MPI error.
  final=$(sed -n 's/^final \([12]\)$/\1/p' "$HEADROOM_OUTCOME" | head -n 1)
  ((status == 2)) && final=${final:-2}
  status=${final:-$status}
  [[ $final ]] && ! $shrunk && ! grep -q '^blame' "$HEADROOM_OUTCOME" && exit "$status"

  # A job that was cancelled stays so, and Slurm itself requeues a preempted one.
  persist ask_state || { say "Slurm does not answer. Submit the job again to go on" && exit "$status"; }
  [[ $state == RUNNING ]] || exit "$status"
  examine_nodes
  if [[ $final ]] && ((${#culprits[@]} == 0)); then
    ((status == 2)) && $shrunk || exit "$status"
    # The plan does not fit on those that are left. That is part of the restart which tried them.
    $restarted || count_restart
    leave_excluded_nodes
  fi
  # Where no node can use a GPU and the job asked for none, the mistake is the job's.
  [[ $final && ! ${SLURM_JOB_GPUS:-} ]] && ! $shrunk && ((${#culprits[@]} == ${#nodes[@]})) && exit "$status"

  progressed=true
  [[ $(newest_step) == "$step_before" ]] && progressed=false
  $progressed && rm -f "$tally"
  count_restart
  for node in "${culprits[@]}"; do
    say "$node is blamed"
    echo "$node" >>"$blamed"
  done
  choose_nodes
  ((${#nodes[@]} > 0)) || leave_excluded_nodes
  # The last try gets new nodes, in case these share a fault for which none is blamed.
  ((restarts == patience)) && ! $progressed && requeue
  if ((status == 75)) || $stopping || ! $sound || ! nodes_answer; then requeue; fi
  say "status $status; restarting in this allocation"
  restarted=true
done
