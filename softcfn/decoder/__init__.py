"""Decoding whole corpora under rules that are stated, and compiled, once."""

from softcfn.decoder.batch import Batch
from softcfn.decoder.decoder import Decoder
from softcfn.decoder.result import Decoded
from softcfn.decoder.tags import bilou, bio

__all__ = ["Batch", "Decoded", "Decoder", "bilou", "bio"]
