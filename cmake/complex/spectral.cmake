string(APPEND complex_pattern "|(eigh|svd)/cpu/|(eigh|svd)/gpu/groups")
