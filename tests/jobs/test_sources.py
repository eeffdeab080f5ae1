import os
import tracemalloc
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from skyspeck.jobs.sources import SourceFiles

paths = st.builds(
    lambda folders, stem, suffix: Path(*folders, stem + suffix),
    st.lists(st.sampled_from(["x", "X", "a", ".."]), max_size=2),
    st.sampled_from(["a", "A", "a-2", "a.jpg", "a.jpg-2", "b"]),
    st.sampled_from([".jpg", ".JPG", ".png"]),
)


@given(st.lists(paths, unique=True, max_size=12))
def test_names_differ_stay_inside_and_are_stems_where_they_can_be(given_files):
    files = SourceFiles(given_files)
    assert {path.resolve() for path in files} == {path.resolve() for path in given_files}
    names = {str(path): files.name_of(str(path)) for path in files}
    assert len({name.casefold() for name in names.values()}) == len(files)
    stems = [path.stem.casefold() for path in files]
    for path in files:
        name = Path(names[str(path)])
        assert not name.is_absolute()
        assert ".." not in name.parts
        assert stems.count(path.stem.casefold()) > 1 or str(name) == path.stem


def test_the_list_of_files_is_not_held_in_memory():
    def held_by(count):
        tracemalloc.start()
        files = SourceFiles(Path(f"day{n // 100}/DJI_{n % 100}.JPG") for n in range(count))
        assert sum(1 for _ in files) == count and files.name_of("day1/DJI_7.JPG") == "day1/DJI_7"
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return size

    assert held_by(3000) - held_by(300) < 2700 * 50


def test_a_name_that_is_not_unicode_is_kept():
    paths = [Path(folder, os.fsdecode(b"caf\xe9.jpg")) for folder in "ab"]
    files = SourceFiles(paths)
    assert list(files) == paths and files.name_of(str(paths[1])) == f"b/{paths[1].stem}"
