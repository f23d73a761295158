"""A run's record, folder and fingerprints. Nothing here loads torch."""
