name: skipgcn
_target_: hoplab.models.skip_gcn.SkipGCN
