"""Starting runs: one, many ranks, sweeps, searches and SLURM. A sweep's parent loads no torch."""
