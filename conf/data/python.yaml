# Stands for the data given to hoplab.train(data=...). The options name the attributes of a networkx graph.
name: python
_target_: hoplab.data.datasets.sources.given_in_python
label: null
features: null
ignore: null
categories: null
split: null
weight: null
edge_features: null
directed: null
missing: null
