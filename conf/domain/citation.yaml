# @package _global_
# Sparse word features and few labels. It selects the strong regularisation in preset/citation.
