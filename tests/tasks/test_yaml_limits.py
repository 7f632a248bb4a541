"""A small YAML file cannot stand for a huge one, wherever it is read."""

import pytest

import harness
from harness.cli import bench_options
from harness.genbench import settings
from harness.tasks import catalog
from support.helpers import question

LONG = "x" * 480_000
ALIASED = f"tags: [&a {LONG}{', *a' * 20_000}]\n"
MERGED = "a0: &a0 {k: v}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 9}]}}\n" for n in range(12)
)


@pytest.mark.parametrize(
    "read",
    [
        lambda file: catalog.select([file]),
        lambda file: bench_options._configured([], file),
        settings._read,
    ],
)
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ALIASED, "over 4 MiB of text"),
        (MERGED, "over 100000 values"),
        (MERGED + "? *a12\n: 1\n", "over 100000 values|a mapping as a key"),
        ("a: &a [*a]", "deeper than 32"),
    ],
    ids=["text", "merges", "key", "loop"],
)
def test_aliases_are_counted_as_if_written_out(tmp_path, read, text, message):
    (file := tmp_path / "question.yaml").write_text(text)
    with pytest.raises(harness.UsageError, match=message):
        read(file)


def test_a_text_that_many_criteria_use_is_counted_for_each(tmp_path):
    items = [{"id": f"c{n}", "verify": "llm_binary_judge", "criterion": "Good."} for n in range(40)]
    with pytest.raises(harness.UsageError, match="its criteria hold over 16 MiB"):
        catalog.select([question(tmp_path, intent=LONG, scoring_checklist=items)])


def test_a_manifest_cannot_repeat_a_file(tmp_path):
    (tmp_path / "manifest.yaml").write_text("banks: [&a {path: b.yaml}, *a]")
    with pytest.raises(harness.UsageError, match=r"b\.yaml is listed twice"):
        catalog.select([tmp_path])
