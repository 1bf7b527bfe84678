"""Decoding whole corpora under rules that are stated, and compiled, once."""

from softcfn.inference.decoder.batch import Batch
from softcfn.inference.decoder.decoder import Decoder
from softcfn.inference.decoder.result import Decoded, SequenceMarginals, SequenceSamples
from softcfn.inference.decoder.tags import bilou, bio

__all__ = ["Batch", "Decoded", "Decoder", "SequenceMarginals", "SequenceSamples", "bilou", "bio"]
