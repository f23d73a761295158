name: gat
_target_: hoplab.models.GAT
act: elu
heads: 8
output_heads: 1
attention_dropout: 0.0
