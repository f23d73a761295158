name: texas
_target_: hoplab.data.datasets.named.webkb
url: null
