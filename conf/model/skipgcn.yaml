name: skipgcn
_target_: hoplab.models.conv.skip_gcn.SkipGCN
