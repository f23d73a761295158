name: CS
_target_: hoplab.data.datasets.named.coauthor
url: null
labels_per_class: 20
normalize: true
