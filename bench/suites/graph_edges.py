"""What the graph suites share."""

from typing import Any

import numpy as np
import tilework as tw


def edges_of(graph: tw.Graph) -> tuple[Any, Any]:
    return np.repeat(np.arange(graph.node_count), np.diff(graph.indptr)), graph.indices
