"""The methods' mathematics, in torch alone."""

from sedmeta.algorithms.weighting import MeanWeighting, MinNormWeighting

__all__ = ["MeanWeighting", "MinNormWeighting"]
