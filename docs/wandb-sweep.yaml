# wandb sweep docs/wandb-sweep.yaml, then wandb agent SWEEP_ID on each machine.
# Groups such as model= and data= go in the command: as parameters, they would hide their nested values.
command:
  - hoplab
  - train
  - model=gat
  - data=digits
  - test=false
  - ${args_no_hyphens}
method: bayes
metric:
  name: val/acc
  goal: maximize
parameters:
  optimizer.lr:
    distribution: log_uniform_values
    min: 0.001
    max: 0.05
  model.dropout:
    min: 0.0
    max: 0.8
  model.heads:
    values: [2, 4, 8]
  model.norm:
    values: [null, layer]
