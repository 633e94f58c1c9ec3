"""`linkage`: the choice of route, the drivers, and the assembly of Z."""
