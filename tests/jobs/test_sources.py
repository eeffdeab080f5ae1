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
