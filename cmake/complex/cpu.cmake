string(APPEND complex_pattern "|(triangular|cholesky|lu)/cpu/|lu/gpu/(rank|swaps)")
