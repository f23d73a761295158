defaults:
  - heterophilous
  - _self_

name: roman_empire
