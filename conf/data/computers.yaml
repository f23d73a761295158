defaults:
  - amazon
  - _self_

name: Computers
