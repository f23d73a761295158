name: digits
_target_: hoplab.data.datasets.digits.digits
neighbours: 10
labels_per_class: 10
