"""The report: one HTML file that shows a stream to someone who has only a browser."""
