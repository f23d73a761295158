name: gcn
_target_: hoplab.models.GCN
