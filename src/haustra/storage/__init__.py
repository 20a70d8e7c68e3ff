"""Safe writes, format versions, tables and limits."""
