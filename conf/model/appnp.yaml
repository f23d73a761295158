name: appnp
_target_: hoplab.models.APPNP
stack: hoplab.models.APPNPEncoder
K: 10
alpha: 0.1
