name: generated-nodes
_target_: hoplab.data.datasets.generated.communities
num_nodes: 2000
num_edges: 20000
num_features: 32
num_classes: 5
homophily: 0.7
graph_seed: 0
