name: multihop
_target_: hoplab.models.Hop
stack: hoplab.models.MultiHopEncoder
K: 2
hop_weight: 1.0
node_dropout: 0.0
