"""The method of "Follow The Rules" (arXiv 2209.13737), as evaluators and a return for the one search."""
