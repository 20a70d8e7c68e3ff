"""The pipeline, its events, the record and its exports. Detection and navigation meet here."""
