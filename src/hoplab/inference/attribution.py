"""The importance of each edge and feature, through PyG's `Explainer`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.explain import Explainer, ExplainerAlgorithm, Explanation, GNNExplainer
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

from hoplab.data.targets.classes import log_odds
from hoplab.errors import choose
from hoplab.inference.edge_masks import MaskedModel, has_maskable_features


class IntegratedGradients(ExplainerAlgorithm):
    """Sundararajan et al. (2017), on a class's log-odds or on a number. PyG's own needs Captum.

    Edges are opened together from 0 to 1 with the features as they are, and then features likewise. Each
    kind's importances add up to the change that opening them all makes.
    """

    def __init__(self, steps: int = 24) -> None:
        super().__init__()
        points, weights = np.polynomial.legendre.leggauss(steps)
        self.path = list(zip((points + 1) / 2, weights / 2, strict=True))

    def supports(self) -> bool:
        return True

    def forward(
        self, model: nn.Module, x: Tensor, edge_index: Tensor, *, target: Tensor, **unused: Any
    ) -> Explanation:
        def with_edges(mask: Tensor) -> Tensor:
            set_masks(model, mask, edge_index, apply_sigmoid=False)
            return _explained(model(x, edge_index), target)

        edge_mask = self._integrate(with_edges, torch.ones(edge_index.shape[1]))
        clear_masks(model)
        node_mask = self._integrate(lambda part: _explained(model(part, edge_index), target), x)
        return Explanation(node_mask=node_mask, edge_mask=edge_mask)

    def _integrate(self, function: Callable[[Tensor], Tensor], end: Tensor) -> Tensor:
        total = torch.zeros_like(end)
        for share, weight in self.path:
            point = (end * share).requires_grad_()
            if (value := function(point)).requires_grad:  # an MLP reads no edges
                total += weight * torch.autograd.grad(value, point, materialize_grads=True)[0]
        return total * end


class EvenGNNExplainer(GNNExplainer):
    """Starts every mask at one half, where PyG adds noise that outlasts the training."""

    def _initialize_masks(self, x: Tensor, edge_index: Tensor) -> None:
        self.node_mask = nn.Parameter(torch.zeros_like(x)) if self.explainer_config.node_mask_type else None
        self.edge_mask = nn.Parameter(torch.zeros(edge_index.shape[1])) if edge_index.numel() else None


METHODS: dict[str, Callable[[], ExplainerAlgorithm]] = {
    "gradients": IntegratedGradients,
    "gnnexplainer": EvenGNNExplainer,
}


def _explained(outputs: Tensor, target: Tensor) -> Tensor:
    return outputs[0, 0] if outputs.shape[1] == 1 else log_odds(outputs, int(target))[0]


@torch.enable_grad()
def attribute(model: MaskedModel, target: Tensor, method: str) -> tuple[Tensor, Tensor]:
    """The importance of each of the model's edges, and of each feature. `target` is a class, or the value."""
    mode = "regression" if target.is_floating_point() else "multiclass_classification"
    explainer = Explainer(
        model,
        choose("method", method, METHODS)(),
        explanation_type="phenomenon",
        node_mask_type="common_attributes" if has_maskable_features(model.field.x) else None,
        edge_mask_type="object" if model.edge_index.numel() else None,
        model_config={"mode": mode, "task_level": "graph", "return_type": "raw"},
    )
    found = explainer(model.open_features, model.edge_index, target=target)
    return found.get("edge_mask", torch.zeros(0)), found.get("node_mask", 0 * model.open_features)[0]
