"""Speed and memory, beside the fastest peers. Every `CASES` list in this folder is run."""
