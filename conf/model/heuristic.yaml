name: heuristic
_target_: hoplab.models.Heuristic
score: adamic_adar
