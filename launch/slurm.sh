#!/usr/bin/env bash
# Trains on a Slurm cluster's GPU nodes, with one process for each GPU. From the checkout:
#
#   sbatch --nodes=4 launch/slurm.sh --config movies_large --workdir /shared/runs/movies
#
# sbatch's flags override the lines below. PYTHON names the interpreter (default: .venv's).
#
#SBATCH --job-name=revsum
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

if [[ ! -f launch/train.py ]]; then
  echo "Submit this from the revsum-jax checkout, not from $PWD." >&2
  exit 2
fi

# Every task must see all of its node's GPUs: JAX takes the one at the task's local rank.
# From Slurm 22.05 to early 23.11, srun doesn't take --cpus-per-task from the job.
status=0
srun --gpu-bind=none ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} \
  "${PYTHON:-.venv/bin/python}" launch/train.py \
  --config.cluster.kind=slurm --config.runtime.platform=gpu "$@" || status=$?

# The tasks saved on the SIGTERM that --signal sends them before the time limit. scancel and
# preemption signal this script too, so they never get here.
if ((status == 143)); then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
