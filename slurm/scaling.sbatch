#!/bin/bash
# Measures the links, then scaling on 1, 2, 4... of the job's ranks. The tables go to the log, and
# the figures to comm-JOB.json and scaling-JOB.json. scaling-JOB.html draws them all in one page.
#
#   sbatch -N4 --ntasks-per-node=8 --gpus-per-node=8 -c4 --mem=0 -t 1:00:00 \
#     slurm/scaling.sbatch CONFIG [key=value...] [FLAG...]
#
#SBATCH --job-name=headroom-scaling
set -e

# Load your site's modules here.
headroom=${HEADROOM:-$(command -v build/headroom || echo headroom)}

start=(srun --mpi=pmix --kill-on-bad-exit ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"})
[[ ${HEADROOM_LAUNCHER:-srun} == mpirun ]] && start=(mpirun --bind-to none)

placement=()
for word; do
  if [[ $word == device=* || $word =~ ^cluster\.(share_gpu|timeout_seconds)= ]]; then placement+=("$word"); fi
done
"${start[@]}" "$headroom" bench comm "${placement[@]}" --json >"comm-$SLURM_JOB_ID.json"
"${start[@]}" "$headroom" bench scaling "$@" --links "comm-$SLURM_JOB_ID.json" --json \
  >"scaling-$SLURM_JOB_ID.json"
"${start[@]}" "$headroom" report "scaling-$SLURM_JOB_ID.json" "comm-$SLURM_JOB_ID.json"
