# Stands for the data given to hoplab.train(data=...).
name: python
_target_: hoplab.data.sources.given_in_python
