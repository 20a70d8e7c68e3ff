import numpy as np
from sklearn import ensemble
from toy_colon import toy_run

from haustra.shape.estimator import TrainingSet
from haustra.shape.estimators.forest import fit_forest
from haustra.shape.estimators.framewise import FeatureTable


def test_the_saved_trees_give_what_scikit_learn_gives():
    training, new = TrainingSet.of([toy_run(0, frames=40)]), toy_run(1, frames=30)
    table = FeatureTable.of(training)
    theirs = ensemble.RandomForestRegressor(
        min_samples_leaf=5, max_features=1 / 3, max_leaf_nodes=1024, random_state=3
    )
    theirs.fit(table.features[:, :31], table.displacement_mm)
    features = FeatureTable.of(TrainingSet(training.layout, (new,), training.mean_mm)).features
    ours = fit_forest(training, seed=3).predict(new).markers_mm - training.mean_mm
    np.testing.assert_allclose(ours.reshape(30, -1), theirs.predict(features[:, :31]), atol=1e-4)
