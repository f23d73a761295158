name: ogbn-arxiv
_target_: hoplab.data.ogb.ogb
url: null
