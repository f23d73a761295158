defaults:
  - heterophilous
  - _self_

name: minesweeper
