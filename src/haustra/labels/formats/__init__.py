"""One reader a format. Each turns a file into entries, and knows nothing of where the pictures lie."""
