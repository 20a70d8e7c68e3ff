"""One file an estimator. `haustra.shape.methods` lists them."""
