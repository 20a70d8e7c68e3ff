"""One file a recording format. `haustra.scope.reading` chooses among them."""
