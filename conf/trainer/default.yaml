# @package _global_
# One device. The keys and their defaults are in config.yaml.
