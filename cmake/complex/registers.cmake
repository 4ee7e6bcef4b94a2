string(APPEND complex_pattern "|(eigh|svd)/gpu/(thread|registers|tall|narrow)")
