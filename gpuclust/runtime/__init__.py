"""What a call needs from the machine: threads, memory, signals, files and a progress bar."""
