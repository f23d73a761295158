"""One run: its assembly, record, checkpoints and W&B. Importing `runs.record` loads no torch."""
