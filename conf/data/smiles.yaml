# Your own molecules: a table with a column of SMILES. docs/own-data.md describes each option.
defaults:
  - _self_
  - override /domain@_global_.domain: molecules
  - override /task@_global_.task: graph

name: smiles
_target_: hoplab.data.tables.user_files.smiles
path: null
smiles: null
id: null
label: null
ignore: null
split: null
scaffolds: shuffled
missing: null
header: null
