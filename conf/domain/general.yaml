# @package _global_
# No assumption about the data.
