name: Photo
_target_: hoplab.data.datasets.named.amazon
url: null
labels_per_class: 20
normalize: true
