"""The consistency loss of Feng et al. (2020), "Graph random neural networks"."""

from torch import Tensor


def disagreement(logits: Tensor, temperature: float) -> Tensor:
    """The squared distance of each pass from the sharpened mean of all, summed over the nodes.

    `logits` is passes x nodes x classes, and the result is the mean over the passes.
    """
    # A softmax over a few classes is several times faster when they are not the last axis.
    probabilities = logits.float().transpose(1, 2).contiguous().softmax(1)
    target = (probabilities.detach().mean(0).log() / temperature).softmax(0)
    return (probabilities - target).square().sum() / len(logits)
