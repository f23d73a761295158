name: Cora
_target_: hoplab.data.named.planetoid
url: null
normalize: true
