defaults:
  - tu
  - _self_

name: IMDB-BINARY
