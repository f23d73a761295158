defaults:
  - amazon
  - _self_

name: Photo
