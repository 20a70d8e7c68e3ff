"""Many inputs at once: their names, what is done already, and the processes that do the rest."""
