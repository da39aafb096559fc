#!/bin/bash
# One run on several GPUs, which survives time limits and pre-emption:
#   sbatch slurm.sbatch mmt/conformer_8gpu --out runs/big --data.root /data/desed
# Keep --ntasks-per-node equal to --gpus-per-node, and the run folder on shared storage.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

srun sedmeta fit "$@" \
  --trainer.num_nodes "$SLURM_JOB_NUM_NODES" --trainer.devices "$SLURM_NTASKS_PER_NODE"
status=$?

# Saved and stopped by SIGUSR1, two minutes before the time limit.
if [ "$status" -eq $((128 + $(kill -l USR1))) ]; then
  # In an array, one task's job id is also that of the whole array.
  task=${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}
  scontrol requeue "${task:-$SLURM_JOB_ID}"
fi
exit "$status"
