"""A checkpoint of gpuclust 0.1.0 resumes only if the job's values are still the same."""

import numpy as np
import polars as pl
import pytest

from gpuclust import Checkpoint, linkage, zscore
from gpuclust.batch.fingerprint import digest_of, fingerprint
from gpuclust.cli import main
from tests.replay import assert_same_bits

COUNTS = np.random.default_rng(0).integers(0, 4, (30, 8))
INCOMPLETE_BITS = np.where(np.eye(30, 8), np.nan, COUNTS > 1)
WEIGHTS = 1.0 + np.arange(30) % 3


def save_as_released(folder, X, metric, weights=None, **options):
    """With the fingerprint that 0.1.0 gave, in which "tanimoto" was a name for jaccard."""
    released = {
        "data": digest_of("rows", X),
        "metric": digest_of(metric.replace("tanimoto", "jaccard"), None, None),
        "method": digest_of("single"),
        "weights": digest_of(weights),
        "height": digest_of(np.inf),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gpuclust.batch.batch.fingerprint", lambda *_, **__: released)
        checkpoint = Checkpoint(folder, every=0)
        return linkage(X, metric=metric, weights=weights, checkpoint=checkpoint, **options)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize(
    ("metric", "weights", "cause"),
    [
        ("tanimoto", None, 'took "tanimoto" for "jaccard"'),
        ("seuclidean", WEIGHTS, "without the weights"),
        ("mahalanobis", WEIGHTS, "without the weights"),
    ],
)
def test_a_job_whose_values_changed_is_refused(tmp_path, metric, weights, cause):
    save_as_released(tmp_path, COUNTS, metric, weights)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=f"0.1.0 .*{cause}"):
        linkage(COUNTS, metric=metric, weights=weights, checkpoint=tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("weights", [WEIGHTS, np.ones(30)])
def test_standardising_resumes_only_if_the_weights_change_nothing(tmp_path, capfd, weights):
    save_as_released(folder := tmp_path / "saved", zscore(COUNTS), "euclidean", weights)
    np.save(data := tmp_path / "x.npy", np.c_[COUNTS, weights])
    before = contents(folder)
    options = "--weights", "9", "--standardize", "--checkpoint", str(folder)
    status, printed = main(["linkage", str(data), *options]), capfd.readouterr().err
    if weights.max() == 1:
        assert (status, "resuming" in printed) == (0, True)
    else:
        assert (status, contents(folder)) == (1, before)
        assert "standardised without the weights" in printed


@pytest.mark.parametrize("has_flags", [True, False])
def test_a_polars_table_under_gower_resumes_only_if_it_is_all_numbers(tmp_path, caplog, has_flags):
    def without_change(*arguments, **options):
        return {k: v for k, v in fingerprint(*arguments, **options).items() if k != "change"}

    table = pl.DataFrame(
        {"a": [1, 2, 9, 4], "b": np.array([0, 0, 1, 0], bool if has_flags else int)}
    )
    with pytest.MonkeyPatch.context() as patch:  # 0.1.0 took such a table for an array
        patch.setattr("gpuclust.batch.batch.fingerprint", without_change)
        Z = linkage(np.asarray(table), metric="gower", checkpoint=Checkpoint(tmp_path, every=0))
    before = contents(tmp_path)
    if has_flags:
        with pytest.raises(ValueError, match=r"0\.1\.0 .*polars"):
            linkage(table, metric="gower", checkpoint=tmp_path)
        assert contents(tmp_path) == before
    else:
        with caplog.at_level("INFO", "gpuclust"):
            assert_same_bits(linkage(table, metric="gower", checkpoint=tmp_path), Z)
        assert "resuming" in caplog.text


@pytest.mark.parametrize(
    ("X", "metric", "options"),
    [
        (COUNTS > 1, "tanimoto", {}),
        (INCOMPLETE_BITS, "tanimoto", {"missing": "pairwise"}),
        (COUNTS, "jaccard", {}),
        (COUNTS, "seuclidean", {}),
        (COUNTS, "seuclidean", {"weights": np.ones(30)}),
        (COUNTS, "euclidean", {"weights": WEIGHTS}),
    ],
)
def test_any_other_job_resumes(tmp_path, caplog, X, metric, options):
    Z = save_as_released(tmp_path, X, metric, **options)
    with caplog.at_level("INFO", "gpuclust"):
        assert_same_bits(linkage(X, metric=metric, checkpoint=tmp_path, **options), Z)
    assert "resuming" in caplog.text


@pytest.mark.parametrize("metrics", [("tanimoto", "jaccard"), ("jaccard", "tanimoto")])
def test_tanimoto_and_jaccard_are_two_jobs_on_counts(tmp_path, metrics):
    linkage(COUNTS, metric=metrics[0], checkpoint=Checkpoint(tmp_path, every=0))
    with pytest.raises(ValueError, match=r"different metric\."):
        linkage(COUNTS, metric=metrics[1], checkpoint=tmp_path)
