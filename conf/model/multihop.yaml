name: multihop
_target_: hoplab.models.multihop.Hop
stack: hoplab.models.multihop.MultiHopEncoder
K: 2
hop_weight: 1.0
node_dropout: 0.0
