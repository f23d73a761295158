name: boosting
_target_: hoplab.models.Boosting
max_iter: 300
learning_rate: 0.1
max_leaf_nodes: 15
l2_regularization: 1.0
max_features: 0.3
