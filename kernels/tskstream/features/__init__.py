"""Turns named features into a model's matrix, finding the schema in the stream."""

from tskstream.features.encoder import Encoded, Encoder
from tskstream.features.options import FeatureOptions

__all__ = ["Encoded", "Encoder", "FeatureOptions"]
