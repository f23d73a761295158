# @package _global_
# Small graphs of atoms. It selects preset/molecules.
