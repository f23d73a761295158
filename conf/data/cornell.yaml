defaults:
  - webkb
  - _self_

name: cornell
