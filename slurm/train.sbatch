#!/bin/bash
# Trains until the run is finished, requeueing itself after signals, time limits, hangs and kills.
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

case $launcher in
  srun) start=(srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}") ;;
  mpirun) start=(mpirun --bind-to none) ;;
  *) say "HEADROOM_LAUNCHER is srun or mpirun, not $launcher" && exit 2 ;;
esac

step_before=$(newest_step)
rm -f "$run/finished"
"${start[@]}" "$headroom" train "$@" &
child=$!
# Both launchers pass USR1 on to every rank. TERM would make them kill the ranks.
trap 'signalled=true; kill -USR1 $child 2>/dev/null' USR1 TERM
signalled=true
while $signalled; do
  signalled=false
  wait $child
  status=$?
done

# A launcher that has lost a node can return 0.
((status == 0)) && [[ ! -e $run/finished ]] && status=76
((status == 75 || status == 76 || status > 128)) || exit "$status"
# A job that was cancelled stays so, and Slurm itself requeues a preempted one.
state=$(squeue --noheader --jobs "$SLURM_JOB_ID" --format=%T) && [[ $state != RUNNING ]] && exit "$status"

tally=$run/restarts-$SLURM_JOB_ID
[[ $(newest_step) == "$step_before" ]] || rm -f "$tally"
if [[ -e $tally ]] && (($(wc -l <"$tally") > patience - 1)); then
  say "status $status, and no new checkpoint in $patience restarts; giving up"
  exit "$status"
fi
mkdir -p "$run" && echo "status $status" >>"$tally" || exit "$status"
say "status $status; requeueing"
scontrol requeue "$SLURM_JOB_ID"
exit "$status"
