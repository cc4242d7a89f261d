import pytest

from testcam.action.shards import MatrixJob, parse_matrix_job


@pytest.mark.parametrize(
    ("matrix", "job_count", "script", "expected"),
    [
        (None, 1, "", MatrixJob({})),
        ({"browser": "firefox", "node": 22}, 4, "", MatrixJob({"browser": "firefox", "node": 22})),
        ({"shard": 2}, 4, "", MatrixJob({}, 2, 4)),
        ({"which": "2/3", "os": "a"}, 6, "", MatrixJob({"os": "a"}, 2, 3)),
        ({"shardIndex": 1, "shardTotal": 5, "os": "a"}, 10, "", MatrixJob({"os": "a"}, 1, 5)),
        ({"group": 2, "splits": 3}, 0, "", MatrixJob({}, 2, 3)),
        ({"ci_node_index": 0, "ci_node_total": 2}, 2, "", MatrixJob({}, 2, 2)),
        ({"shard": 2, "os": "a"}, 6, "test --shard=2/3", MatrixJob({"os": "a"}, 2, 3)),
        ({"shard": 2, "os": "a"}, 6, "test e2e/2/3", MatrixJob({"os": "a"}, 2, 0)),
        ({"group": "admin"}, 2, "", MatrixJob({"group": "admin"})),
        ({"n": 2}, 3, "", MatrixJob({"n": 2}, is_ambiguous=True)),
    ],
)
def test_a_matrix_is_split_into_shard_and_variant(matrix, job_count, script, expected):
    assert parse_matrix_job(matrix, job_count, script) == expected
