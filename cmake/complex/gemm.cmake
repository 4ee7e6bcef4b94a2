string(APPEND complex_pattern "|gemm/cpu/")
