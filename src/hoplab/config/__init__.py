"""From a command line to a plain, checked config. Nothing here loads torch."""
