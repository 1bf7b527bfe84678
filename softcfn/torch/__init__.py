"""PyTorch layers and losses that train a network through rules. They need the extra ``softcfn[torch]``."""

from softcfn.torch.compiled import ConstrainedModel
from softcfn.torch.crf import ConstrainedCRF

__all__ = ["ConstrainedCRF", "ConstrainedModel"]
