"""The table of metrics, and how each prepares its rows."""
