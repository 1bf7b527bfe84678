import json
import random
import re
import subprocess
import sys

import numpy as np
import pytest

from examples import cora as cora_example
from examples import cora_unlabelled, entities_relations, named_entities, pos_tagging
from examples.corpora import conll04, cora, ewt, uner
from examples.corpora.files import CorpusError

CITATION = "<author> A. Müller, </author> <title> On trees </title> . <date> 1999. </date>\n"
CONLLU = "# text = I can't\n1\tI\tI\tPRON\n2-3\tcan't\t_\t_\n2\tca\tcan\tAUX\n3\tn't\tnot\tPART\n\n1\t#\t#\tSYM\n"
IOB2 = "# newdoc id = a\n1\tNew\tB-LOC\n2\tYork\tI-LOC\n\n# newdoc id = b\n1\tHi\tO\n"
RECORD = {"tokens": ["Ann", "Lee", "of", "Rome"], "tags": ["B-Peop", "L-Peop", "O", "U-Loc"]}
RECORDS = json.dumps([RECORD | {"relations": [{"head": 0, "tail": 1, "type": "Live_In"}]}], indent=1)
READERS = {
    "tagged_references.txt": cora.read_citations,
    "dev.conllu": lambda folder: ewt.read_sentences(folder, "dev"),
    "dev.iob2": lambda folder: uner.read_part(folder, "dev"),
    "dev.json": lambda folder: conll04.read_sentences(folder, "dev"),
}
FIELDS = ["author"] * 4 + ["title"] * 2 + ["date"] * 2


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n",
        lambda text: "\n" + text.replace("\n", " \t\n").rstrip(),
    ],
)
@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("tagged_references.txt", CITATION, [(["A", ".", "Müller", ",", "On", "trees", "1999", "."], FIELDS)]),
        ("dev.conllu", CONLLU, [(["I", "ca", "n't"], ["PRON", "AUX", "PART"]), (["#"], ["SYM"])]),
        ("dev.iob2", IOB2, [[(["New", "York"], ["B-LOC", "I-LOC"])], [(["Hi"], ["O"])]]),
        ("dev.json", RECORDS, [(RECORD["tokens"], [(0, 2), (3, 4)], ["Peop", "Loc"], ["Live_In", "None"])]),
    ],
)
def test_files_read_the_same_however_they_are_saved(tmp_path, saved, name, text, expected):
    (tmp_path / name).write_bytes(saved(text).encode())
    assert READERS[name](tmp_path) == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("tagged_references.txt", "", "no citations"),
        ("tagged_references.txt", CITATION + "<autor> A </autor>", "line 2: unknown field <autor>"),
        ("tagged_references.txt", "<author> A", "</author> is missing"),
        ("tagged_references.txt", "<author> A <title> B </title>", "<title> comes before </author>"),
        ("tagged_references.txt", "plain text", "outside any <field>"),
        ("dev.conllu", "1 I I PRON", "line 1: expected a number, a word and a tag"),
        ("dev.conllu", "1\tI\tI\tPRP", "unknown tag 'PRP'"),
        ("dev.iob2", "1\ta\tO\n3\tb\tO", "line 2: expected word number 2"),
        ("dev.json", RECORDS[:-5], "not valid JSON"),
        ("dev.json", "[{}]", "sentence 1: expected the lists"),
        ("dev.json", RECORDS.replace("L-Peop", "L-Loc"), "not a valid BILOU"),
        ("dev.json", RECORDS.replace('"tail": 1', '"tail": 7'), "between two of its entities"),
    ],
)
def test_malformed_files_name_the_place_and_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(CorpusError, match=message):
        READERS[name](tmp_path)


@pytest.mark.parametrize("example", ["cora", "named_entities"])
def test_a_wrong_path_ends_with_one_line(example, tmp_path, pytestconfig):
    command = [sys.executable, "-m", f"examples.{example}", tmp_path / "nowhere"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath, timeout=60)
    assert result.returncode == 1
    assert re.fullmatch(r"error: .*nowhere.*\n", result.stderr)


def percentages(capsys):
    return [float(share) for share in re.findall(r"([\d.]+)%", capsys.readouterr().out)]


@pytest.fixture
def citations(tmp_path):
    choose = random.Random(0).choice
    names, nouns = ["Lee", "Rao", "Kim", "Wu"], ["trees", "graphs", "sets"]
    lines = [
        f"<author> {choose(names)}. </author> <title> On {choose(nouns)}. </title> <date> 19{year} </date>"
        for year in range(70, 95)
    ]
    (tmp_path / "citations.txt").write_text("\n".join(lines))
    return str(tmp_path / "citations.txt")


def test_cora_runs(citations, capsys):
    cora_example.main([citations, "--sizes", "8", "--splits", "1"])
    assert percentages(capsys) == [100] * len(cora_example.SETTINGS)
    with pytest.raises(CorpusError, match="25 citations are too few to train on 20"):
        cora_example.main([citations])


def test_cora_with_unlabelled_citations_runs(citations, capsys):
    cora_unlabelled.main([citations, "--sizes", "4", "--splits", "1"])
    assert percentages(capsys) == [100] * len(cora_unlabelled.SETTINGS)
    with pytest.raises(CorpusError, match="15 labelled citations leave none"):
        cora_unlabelled.main([citations, "--sizes", "15"])


def test_no_citation_is_both_unlabelled_and_tested_on():
    train, unlabelled, test = cora_unlabelled.split([(number, None) for number in range(500)], 20, seed=1)
    assert (len(train), len(test)) == (20, 100)
    assert sorted([number for number, _ in train + test] + unlabelled) == list(range(100, 500))


def test_cora_splits_leave_out_the_citations_that_the_rules_were_chosen_on():
    train, test = cora.split(range(500), 300, seed=1)
    assert sorted(train + test) == list(range(100, 500))


def test_pos_tagging_runs(tmp_path, capsys):
    for part in ("dev", "test"):
        (tmp_path / f"{part}.conllu").write_text(
            "1\tWe\t_\tPRON\n2\trun\t_\tVERB\n\n1\tOh\t_\tINTJ\n2\t!\t_\tPUNCT\n\n" * 10
        )
    pos_tagging.main([str(tmp_path)])
    plain, hard, _, learned = percentages(capsys)[:4]
    assert plain == learned == 100 > hard


def test_entities_relations_runs(tmp_path, capsys):
    records = [
        {
            "tokens": [head, name, tail, "today"],
            "tags": [f"U-{head}", "O", f"U-{tail}", "U-Other"],
            "relations": [{"head": 0, "tail": 1, "type": name}],
        }
        for name, (head, tail) in conll04.SIGNATURES.items()
    ]
    for part in ("train", "dev", "test"):
        (tmp_path / f"{part}.json").write_text(json.dumps(records * 4))
    entities_relations.main([str(tmp_path)])
    assert percentages(capsys)[:8] == [100] * 8


def test_named_entities_mends_bio_and_repeated_mentions(tmp_path, monkeypatch, capsys):
    for part in ("dev", "test"):
        (tmp_path / f"{part}.iob2").write_text("# newdoc\n1\tSan\tB-LOC\n2\tJose\tI-LOC\n\n1\tJose\tB-LOC\n\n" * 3)
    scores = np.full((3, len(uner.TAGS)), -9.0)
    for row, likely in enumerate([{"B-LOC": 0}, {"I-ORG": 0, "I-LOC": -0.5}, {"B-PER": 0, "B-LOC": -2}]):
        scores[row, [uner.TAGS.index(tag) for tag in likely]] = list(likely.values())
    monkeypatch.setattr(uner, "_run_bert", lambda sentences: np.tile(scores, (len(sentences) // 2, 1)))
    named_entities.main([str(tmp_path), "--cache", str(tmp_path / "cache")])
    assert percentages(capsys) == [0, 50, 100, 50, 100]
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_the_learned_measure_counts_fields_that_come_back():
    cost = cora.returns_cost()
    assert cost.faithful
    assert "runs(x) - distinct(x)" in cost.formula  # the decoder is quick on this, and slow on a longest chain
