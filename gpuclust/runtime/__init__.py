"""What a call needs from the machine: a device, threads, memory and a progress bar."""
