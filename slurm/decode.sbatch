#!/bin/bash
# Runs `label`, `align` or `eval` on every task. Shortly before its time runs out, the job requeues
# itself, and then goes on. `eval` needs --out for that.
#
#   sbatch -N2 --ntasks-per-node=8 --gpus-per-node=8 -c4 -t 4:00:00 \
#     slurm/decode.sbatch label MODEL DATA... --out FILE.jsonl [key=value...]
#
#SBATCH --job-name=headroom-decode
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@60

# Load your site's modules here.

headroom=${HEADROOM:-$(command -v build/headroom || echo headroom)}
most_restarts=${HEADROOM_REQUEUES:-20}

requeue() {
  if ((${SLURM_RESTART_COUNT:-0} < most_restarts)); then scontrol requeue "$SLURM_JOB_ID"; fi
}
trap requeue USR1

if [[ ${HEADROOM_LAUNCHER:-srun} == mpirun ]]; then
  mpirun --bind-to none "$headroom" "$@" &
else
  srun --mpi=pmix --kill-on-bad-exit \
    ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} "$headroom" "$@" &
fi
# A signal ends `wait` early.
until wait $!; status=$?; ! kill -0 $! 2>/dev/null; do :; done
# 76 is a hang or a failing file system, which another try may get past.
if ((status == 76)); then requeue; fi
exit "$status"
