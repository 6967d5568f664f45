"""Turns named features into a model's matrix, finding the schema in the stream."""

from tskstream.encoding.encoder import Encoded, Encoder
from tskstream.encoding.options import FeatureOptions

__all__ = ["Encoded", "Encoder", "FeatureOptions"]
