# Stands for the data given to hoplab.train(data=...).
# The options name the columns of data frames, or the attributes of a networkx graph.
name: python
_target_: hoplab.data.datasets.sources.given_in_python
source: null
target: null
id: null
graph_id: null
decimal: null
unknown: null
repeated: null
label: null
features: null
ignore: null
keep: null
categories: null
lists: null
text: null
text_model: null
day_first: null
split: null
weight: null
link: null
edge_features: null
directed: null
missing: null
