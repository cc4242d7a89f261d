from testcam.storage import work_directory


def test_an_unrelated_link_is_not_treated_as_a_work_directory(tmp_path):
    (tmp_path / "mine/takes").mkdir(parents=True)
    (tmp_path / "run").mkdir()
    (tmp_path / "run/takes").symlink_to("../mine/takes")
    assert work_directory.find_orphaned_work_directory(tmp_path / "run") is None
