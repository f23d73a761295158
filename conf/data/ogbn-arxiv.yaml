name: ogbn-arxiv
_target_: hoplab.data.datasets.ogb.ogb
url: null
