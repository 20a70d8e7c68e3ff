"""The baseline that uses no sensor: the mean training shape."""

from haustra.shape.estimator import Estimator, ShapeEstimate, Stream, TrainingSet


class MeanShape(Estimator):
    method = "mean"

    def start(self) -> Stream:
        estimate = ShapeEstimate.without_radius(self.arrays["mean_mm"])
        return lambda poses: estimate


def fit_mean(training: TrainingSet, seed: int = 0) -> MeanShape:
    return MeanShape(training.layout, {"mean_mm": training.mean_mm})
