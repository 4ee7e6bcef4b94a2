# Each file here adds to complex_pattern.
