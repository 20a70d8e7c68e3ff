"""The paper's comparison (3): a regression forest on the present frame's structure features.

scikit-learn grows it. It is saved as plain arrays and run here, so that a model file holds no code.
"""

import numpy as np

from haustra.errors import require_extra
from haustra.shape.estimator import Estimator, Stream, TrainingSet
from haustra.shape.estimators.framewise import FeatureTable, feature_stream
from haustra.shape.features import structure_size

TREES = 100
LEAST_ROWS_A_LEAF = 5  # Breiman's advice for regression, as is trying a third of the features at each split.
MOST_LEAVES = 1024  # Keeps the file under 40 MB for 12 markers, however long the recordings.


class Forest(Estimator):
    method = "forest"

    def start(self) -> Stream:
        arrays = self.arrays
        children, feature, threshold = arrays["children"], arrays["feature"], arrays["threshold"]

        def displace(features: np.ndarray) -> np.ndarray:
            features, nodes = features.astype(np.float32), arrays["roots"]
            for _ in range(min(arrays["depth"].item(), MOST_LEAVES)):
                nodes = children[nodes, (features[feature[nodes]] > threshold[nodes]).astype(int)]
            return arrays["value_mm"][nodes].mean(axis=0)

        return feature_stream(self.layout, arrays["mean_mm"], displace)


def fit_forest(training: TrainingSet, seed: int = 0) -> Forest:
    require_extra("forest", "sklearn", "Growing a forest")
    from sklearn.ensemble import RandomForestRegressor

    table = FeatureTable.of(training)
    forest = RandomForestRegressor(
        TREES,
        min_samples_leaf=LEAST_ROWS_A_LEAF,
        max_features=1 / 3,
        max_leaf_nodes=MOST_LEAVES,
        random_state=seed,
    ).fit(table.features[:, : structure_size(len(training.layout.sensors))], table.displacement_mm)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
    children = []
    for root, tree in zip(roots, trees, strict=True):
        pairs = np.column_stack([tree.children_left, tree.children_right])
        children.append(
            root + np.where(pairs < 0, np.arange(len(pairs))[:, None], pairs)
        )  # A leaf stays put.
    arrays = {
        "mean_mm": training.mean_mm,
        "roots": roots,
        "depth": np.array([max(tree.max_depth for tree in trees)]),
        "children": np.concatenate(children),
        "feature": np.concatenate([tree.feature.clip(0) for tree in trees]),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "value_mm": np.concatenate([tree.value[..., 0] for tree in trees], dtype=np.float32),
    }
    return Forest(training.layout, arrays)
