# Any PyG data set class, or any function that returns PyG data.
_target_: ???
name: null
