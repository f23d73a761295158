"""hoplab beside its peers. scripts/benchmark runs it."""
