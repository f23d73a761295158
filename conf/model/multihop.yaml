name: multihop
_target_: hoplab.models.conv.multihop.Hop
stack: hoplab.models.conv.multihop.MultiHopEncoder
K: 2
hop_weight: 1.0
node_dropout: 0.0
