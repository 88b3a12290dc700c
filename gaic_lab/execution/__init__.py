"""Planning a recipe's jobs, and getting them done by local or Dask workers."""
