headroom_library(cluster PUBLIC headroom_comm)
# `submit` carries the script, so that it works wherever the program is copied to.
headroom_embed(headroom_cluster cluster/job_script.h cluster::kTrainScript
  ${PROJECT_SOURCE_DIR}/slurm/train.sbatch)
