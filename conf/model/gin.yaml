name: gin
_target_: hoplab.models.GIN
# Sums grow with the degree, and an MLP as narrow as the number of classes would be a poor last layer.
norm: layer
head: true
train_eps: false
