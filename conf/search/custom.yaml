# An empty space, to be filled on the command line or by a file that builds on this one.
model: null
trials: 50
seeds: 3
final_seeds: 10
prune: true
warmup_epochs: 30
per_fold: true
sampler_seed: 0
space: {}
