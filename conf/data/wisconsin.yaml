defaults:
  - webkb
  - _self_

name: wisconsin
