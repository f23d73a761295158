# An example of a PyG layer in the stack: K goes to ChebConv.
name: cheb
_target_: torch_geometric.nn.ChebConv
K: 2
