string(APPEND complex_pattern "|triangular/gpu/(thread|warp|block|large|check|trs)|cholesky/gpu/(thread|warp|block|square|large|tiled)|lu/gpu/(thread|panels|warp|block|large|unblocked)")
