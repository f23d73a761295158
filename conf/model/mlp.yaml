name: mlp
_target_: hoplab.models.MLP
