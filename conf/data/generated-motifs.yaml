name: generated-motifs
_target_: hoplab.data.datasets.generated_motifs.houses
num_base_nodes: 300
base_degree: 2
num_houses: 80
graph_seed: 0
