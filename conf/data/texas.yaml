defaults:
  - webkb
  - _self_

name: texas
