defaults:
  - gat
  - _self_

name: gatv2
_target_: hoplab.models.GATv2
share_weights: false
