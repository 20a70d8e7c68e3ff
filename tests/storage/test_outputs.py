import os

import pytest

from haustra.storage import digests, outputs
from haustra.storage.digests import content_digest, file_digest
from haustra.storage.outputs import Output, OutputTakenError, writing_file


def write(folder, files, source="case", names=("a",)):
    with (output := Output(folder, source, names)).writing() as draft:
        for name, text in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)
    return output


def held(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_a_failed_run_leaves_the_old_files_and_no_new_folder(tmp_path):
    write(tmp_path, {"a": "old"})
    for folder in (tmp_path, tmp_path / "new"):
        with pytest.raises(RuntimeError), Output(folder, "case", ["a"]).writing() as draft:
            (draft / "a").write_text("new")
            raise RuntimeError
    assert (held(tmp_path), (tmp_path / "new").exists()) == ({"a": "old"}, False)


def test_a_second_run_removes_its_stale_files_and_no_others(tmp_path):
    write(tmp_path, {"a": "old", "sub/1": "old", "sub/edited": "old"})
    (tmp_path / "sub/mine").write_text("mine")
    (tmp_path / "sub/edited").write_text("mine")
    write(tmp_path, {"a": "new"})
    assert held(tmp_path) == {"a": "new", "sub/mine": "mine", "sub/edited": "mine"}


@pytest.mark.parametrize("how", ["the user's", "edited", "another input's", "another command's", "a link"])
def test_a_file_that_is_not_this_outputs_is_refused_before_the_work(tmp_path, how):
    if how == "another command's":
        write(tmp_path, {"b": "", "a": "kept"}, names=["b"])
    elif how == "a link":
        (tmp_path / "a").symlink_to("nowhere")
    elif how != "the user's":
        write(tmp_path, {"a": "old"}, source="other" if how == "another input's" else "case")
    if how in ("the user's", "edited"):
        (tmp_path / "a").write_text("kept")
    before = held(tmp_path)
    with pytest.raises(OutputTakenError), Output(tmp_path, "case", ["a"]).writing():
        pytest.fail("The work began.")
    assert held(tmp_path) == before


def test_a_file_whose_name_is_free_to_change_takes_a_new_one_and_keeps_it(tmp_path):
    (tmp_path / "b.mrk.json").write_text("mine")
    for text in ("first", "second"):
        output = write(tmp_path, {"a": "", "b.mrk.json": text})
    assert held(tmp_path) == {"a": "", "b.mrk.json": "mine", "b-2.mrk.json": "second"}
    assert output.paths["b.mrk.json"].name == "b-2.mrk.json"


def test_a_run_under_way_keeps_its_draft_and_its_place(tmp_path):
    with Output(tmp_path, "case", ["a"]).writing() as draft:
        (draft / "a").write_text("first")
        with pytest.raises(OutputTakenError, match="another run"):
            write(tmp_path, {"a": "second"}, source="other")
        with writing_file(tmp_path / "b[1]", "other") as path:
            path.write_text("beside it")
    assert held(tmp_path) == {"a": "first", "b[1]": "beside it"}


def test_a_crash_between_two_files_leaves_both_replaceable(tmp_path, monkeypatch):
    write(tmp_path, {"a": "old", "b": "old"}, names=["a", "b"])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            outputs, "commit", lambda draft, path: draft.replace(path) if path.name != "a" else 1 / 0
        )
        write(tmp_path, {"a": "new", "b": "new"}, names=["a", "b"])
    write(tmp_path, {"a": "newest", "b": "newest"}, names=["a", "b"])
    assert held(tmp_path) == {"a": "newest", "b": "newest"}


def test_content_is_known_whatever_its_name_and_date(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "WHOLE_BYTES", 2**20)
    (tmp_path / "a").write_bytes(content := bytes(2**23))
    (tmp_path / "b").write_bytes(content)
    os.utime(tmp_path / "b", (0, 0))
    assert content_digest([tmp_path / "a"]) == content_digest([tmp_path / "b"])
    (tmp_path / "b").write_bytes(content[:-1] + b"1")
    assert file_digest(tmp_path / "a") != file_digest(tmp_path / "b")
