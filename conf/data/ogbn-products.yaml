# Too large for one batch. The fanout has an entry for each of the default two layers.
name: ogbn-products
_target_: hoplab.data.datasets.ogb.ogb
url: null
fanout: [15, 10]
batch_size: 1024
