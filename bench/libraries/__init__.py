"""One module for each library that is timed. Each has `load(request: Request) -> Loaded`."""
