name: gcnii
_target_: hoplab.models.GCNII
stack: hoplab.models.GCNIIEncoder
num_layers: 8
alpha: 0.1
theta: 0.5
