name: texas
_target_: hoplab.data.named.webkb
url: null
