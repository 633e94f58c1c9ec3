"""What a batch job adds to a call: ranks that share the work, and a checkpoint to resume from."""
