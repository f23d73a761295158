name: gn
_target_: hoplab.models.GN
stack: hoplab.models.GNEncoder
norm: layer
residual: true
# The depth of each update's MLP. 0 leaves the update out.
edge_layers: 1
node_layers: 1
global_layers: 1
# sum, mean or max. null leaves the aggregation out.
edge_to_node: mean
edge_to_global: mean
node_to_global: mean
edge_channels: null
