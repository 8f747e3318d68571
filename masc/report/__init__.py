"""Reports: a run summarised as values, as one HTML page, and as exported skills."""
