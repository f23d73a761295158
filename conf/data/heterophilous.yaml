name: minesweeper
_target_: hoplab.data.named.heterophilous
url: null
