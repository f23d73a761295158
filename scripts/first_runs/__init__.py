"""The default run on published files, beside the baselines and `search=auto`."""
