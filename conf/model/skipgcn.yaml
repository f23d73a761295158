name: skipgcn
_target_: hoplab.models.SkipGCN
