defaults:
  - coauthor
  - _self_

name: CS
