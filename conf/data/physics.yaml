defaults:
  - coauthor
  - _self_

name: Physics
