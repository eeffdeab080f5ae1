import pytest

from skyspeck import SkyspeckError
from skyspeck.core.files import output_file, output_folder, replacing


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "weights"
    path.write_text("good")
    with pytest.raises(OSError), replacing(path) as scratch:
        scratch.write_text("ha")
        raise OSError("disk full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["good"]


def test_earlier_results_are_kept_unless_asked(tmp_path):
    (tmp_path / "result").touch()
    with pytest.raises(SkyspeckError, match="--overwrite"):
        output_folder(tmp_path, "detect")
    with pytest.raises(SkyspeckError, match="--overwrite"):
        output_file(tmp_path / "result")
    assert output_folder(tmp_path, "detect", overwrite=True) == tmp_path


def test_default_folders_are_numbered(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [output_folder(None, "train").name for _ in range(2)] == ["train-1", "train-2"]
