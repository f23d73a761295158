name: sage
_target_: hoplab.models.SAGE
