"""Write, read, summarise and plot a run's Parquet tables."""
