"""One HTML page about runs, and tables for spreadsheets and papers."""
