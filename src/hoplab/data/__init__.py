"""Sources -> splits -> batches."""
