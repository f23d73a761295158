name: sage
_target_: hoplab.models.SAGE
aggr: mean
aggr_channels: 64
