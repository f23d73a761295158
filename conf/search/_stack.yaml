defaults:
  - custom
  - _self_

space:
  optimizer.lr: tag(log, interval(0.001, 0.05))
  optimizer.weight_decay: tag(log, interval(0.000001, 0.01))
  model.hidden_channels: [32, 64, 128, 256]
  model.num_layers: range(2, 4)
  model.dropout: interval(0, 0.8)
  model.input_dropout: interval(0, 0.8)
