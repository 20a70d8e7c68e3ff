"""One reader a format. Each turns a file into annotations, and knows nothing of where the images lie."""
