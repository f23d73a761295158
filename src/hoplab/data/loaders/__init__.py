"""From a data set and a split to the mini-batches of an epoch."""
