"""Compares a call under accelerate() with the same call without it."""


def outcome(torch, call):
    """The tensors that a call gives and their gradients, or its error."""
    try:
        result = call()
    except Exception as error:
        return type(error), str(error).splitlines()[0]
    return torch.utils._pytree.tree_leaves(result)


def assert_same(torch, ours, theirs, tolerance=1e-9):
    if isinstance(theirs, tuple) or isinstance(ours, tuple):
        assert ours == theirs
        return
    for x, y in zip(ours, theirs, strict=True):
        scale = y.abs().nan_to_num(0, 0, 0).max().item() if y.numel() else 0
        atol = tolerance * max(scale, 1) if y.is_floating_point() or y.is_complex() else 0
        torch.testing.assert_close(x, y, rtol=0, atol=atol, equal_nan=True, check_stride=True)


def compare(torch, accelerate, call, tolerance=1e-9):
    theirs = outcome(torch, call)
    with accelerate() as taken:
        assert_same(torch, outcome(torch, call), theirs, tolerance)
    return taken.calls
