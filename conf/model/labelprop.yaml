name: labelprop
_target_: hoplab.models.LabelPropagation
hops: 20
decay: 0.8
