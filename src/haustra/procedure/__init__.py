"""One examination as a stream of events, and its saved form. Detection and navigation meet here."""
