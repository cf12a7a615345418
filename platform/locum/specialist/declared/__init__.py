"""Skills that are declared in `locum.yaml`. Each becomes a function, which is registered as any other."""
