string(APPEND complex_pattern "|qr/cpu/|qr/gpu/(groups|thread|registers|lstsq_registers)")
