name: minesweeper
_target_: hoplab.data.datasets.named.heterophilous
url: null
