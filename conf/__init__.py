"""The shipped configs, as a package so that they travel in the wheel."""
