# Models and baselines for each task, as overrides, cheapest first. docs/defaults.md gives the order.
minutes: 5
baselines:
  node: [model=labelprop, model=boosting]
  edge: [model=labelprop, model=boosting]
  link: [model=heuristic, model=boosting]
  graph: [model=boosting]
networks:
  node:
    - model=gcn
    - model=gcn preset=auto/smooth
    - model=sage preset=auto/shallow
    - model=sage preset=auto/deep
    - model=gat preset=auto/shallow
    - model=sage preset=auto/deep model.num_layers=6 model.norm=batch model.dropout=0.2
  edge:
    - model=gcn
    - model=sage preset=auto/edges
    - model=gat preset=auto/edges
  link:
    - model=gcn preset=auto/popular
    - model=gcn preset=auto/similar
    - model=gcn preset=auto/popular model.num_layers=1
    - model=sage preset=auto/popular
    - model=gcn preset=auto/popular task.decoder=mlp model.input_dropout=0.5
  graph:
    - model=gcn
    - model=sage preset=auto/graphs
    - model=gin
    - model=gcn task.pooling=mean
    - model=gn
# Each is tried in turn on the best network so far.
variations:
  - optimizer.lr=0.003
  - optimizer.lr=0.01
  - model.dropout=0.1
  - model.dropout=0.5
  - model.input_dropout=0.0
  - model.input_dropout=0.3
  - optimizer.weight_decay=0.0005
  - model.hidden_channels=128
  - model.num_layers=2
  - model.num_layers=4
  - model.hidden_channels=256
  - optimizer.lr=0.001
