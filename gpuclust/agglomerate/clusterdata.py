"""The public `clusterdata`."""

from os import PathLike

import numpy as np

from gpuclust.agglomerate.graph_route import read_absent
from gpuclust.agglomerate.linkage import Options, linkage_up_to
from gpuclust.aliases import Communicator, Data, Integers, MetricLike, Values
from gpuclust.batch.saver import Checkpoint
from gpuclust.inputs.habits import cut_by_keywords
from gpuclust.tree.cluster import cut, read_cuts, require_sizes
from gpuclust.tree.cuts import by_first_row
from gpuclust.tree.record import read_tree


@cut_by_keywords
def clusterdata(
    X: Data,
    *,
    maxclust: int | Values | None = None,
    height: float | Values | None = None,
    cutoff: float | Values | None = None,
    criterion: str | None = None,
    depth: int = 2,
    min_size: int | None = None,
    max_size: int | None = None,
    select: str | None = None,
    method: str = "single",
    metric: MetricLike | None = None,
    savememory: bool | str | None = None,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
    weights: Values | None = None,
    checkpoint: str | PathLike[str] | Checkpoint | None = None,
    comm: Communicator | None = None,
    connectivity: Data | None = None,
    absent: float | None = None,
) -> Integers:
    """Cluster rows in one call: `linkage`, then `cluster`.

    Given a `height`, it searches only within it, which is all that finding near-duplicates needs.

    Parameters
    ----------
    X, method, metric, savememory, missing, device, progress, weights, checkpoint, comm
        As for `linkage`. X may be a vector or a matrix of distances too.
    connectivity, absent
        As for `linkage`. A `maxclust` that would keep a merge at `absent` is an error.
    maxclust, height, cutoff, criterion, depth, min_size, max_size, select
        As for `cluster`. Sizes count the `weights`, but a heavy row is never divided, and can be a
        cluster by itself.

    Returns
    -------
    T : int64 array of n labels, or n x cuts for a list
        The clusters that `cluster` finds in the whole tree. With `maxclust` or `cutoff` they have
        its labels. With `height` they are numbered from 1 in the order of their first rows, and
        rounding may split a tie of means otherwise.

    Raises
    ------
    ValueError, MemoryError
        As for `linkage` and `cluster`.

    See Also
    --------
    linkage
    cluster

    Examples
    --------
    >>> clusterdata([[0.0], [7.0], [0.1], [3.0], [7.2]], height=0.5)
    array([1, 2, 1, 3, 2])
    """
    cuts = read_cuts(maxclust, height, cutoff, criterion, depth, min_size, max_size, select)
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) == 2 and shape[0] > 1:  # a size past the rows is refused before the tree is built
        require_sizes(cuts, shape[0], weights)
    options = Options(
        savememory, missing, device, progress, weights, checkpoint, comm, connectivity, absent
    )
    highest = np.inf if height is None else float(cuts.limits.max())
    Z = linkage_up_to(X, method, metric, highest, options)
    labels = cut(read_tree(Z), cuts, read_absent(absent), weights)
    if height is not None:
        for column in np.atleast_2d(labels.T):
            column[:] = by_first_row(column)
    return labels
