"""The methods' mathematics, without Lightning."""

lazy from sedmeta.algorithms.self_training import SelfTraining
lazy from sedmeta.algorithms.weighting import MeanWeighting, MinNormWeighting

__all__ = ["MeanWeighting", "MinNormWeighting", "SelfTraining"]
