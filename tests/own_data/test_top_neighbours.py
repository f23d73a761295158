import torch
from hypothesis import given
from hypothesis import strategies as st

from hoplab.inference.link_predictions import highest_per_column


@given(rows=st.integers(5, 4000), top=st.integers(1, 5), levels=st.sampled_from([3, 10**6]))
def test_ranking_by_groups_equals_a_sort(rows, top, levels):
    scores = torch.randint(levels, (rows, 3), generator=torch.Generator().manual_seed(rows)).float()
    values, found = highest_per_column(scores, top)
    assert torch.equal(values, scores.sort(dim=0, descending=True).values[:top])
    assert torch.equal(values, scores.gather(0, found))
    assert all(len(set(column)) == top for column in found.T.tolist())
