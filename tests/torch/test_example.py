import pytest

pytest.importorskip("torch")
pytest.importorskip("torchcrf")
from examples import torch_tagger


def test_both_taggers_learn_a_small_corpus(tmp_path, capsys):
    for part in ("dev", "test"):
        (tmp_path / f"{part}.iob2").write_text(
            "# newdoc\n1\tSan\tB-LOC\n2\tJose\tI-LOC\n3\twon\tO\n\n1\tAnn\tB-PER\n\n"
        )
    torch_tagger.main([str(tmp_path), "--epochs", "40"])
    printed = capsys.readouterr().out
    assert printed.count("100.0%") == len(torch_tagger.LAYERS)
    assert "names do not touch" in printed
