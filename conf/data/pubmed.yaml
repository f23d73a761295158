defaults:
  - planetoid
  - _self_

name: PubMed
