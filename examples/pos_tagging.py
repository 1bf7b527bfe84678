"""Tag parts of speech with an HMM and soft rules such as "has a verb", whose penalties are learned.

PATH is a folder with a *dev.conllu file to train on and a *test.conllu file, as in UD English EWT.
The rules are in examples/corpora/ewt.py.
"""

import argparse
import math
from collections.abc import Sequence

import softcfn as sc
from examples.corpora import ewt
from examples.corpora.files import run
from examples.corpora.hmm import held_out_scores
from examples.corpora.predicting import accuracy, predict


def evaluate(path: str, most: int | None = None) -> tuple[dict[str, float], sc.RuleReport]:
    """Tag accuracy on the test file for each way of using the rules, and a report on the learned one."""
    train, test = ewt.read_sentences(path, "dev")[:most], ewt.read_sentences(path, "test")[:most]
    scored = zip(train, held_out_scores(train, ewt.train_hmm), strict=True)
    penalties = sc.learn_penalties(
        [ewt.sentence_model(sentence.words, *scores) for sentence, scores in scored],
        [{"tag": sentence.tags} for sentence in train],
    )
    hmm, gold = ewt.train_hmm(train), [{"tag": sentence.tags} for sentence in test]

    def models(penalty: float | None) -> list[sc.Model]:
        return [ewt.sentence_model(words, hmm.scores(words), hmm.transitions, penalty) for words, _ in test]

    plain, soft = predict(models(None)), models(1.0)
    predictions = {
        "no rules": plain,
        "hard rules": predict(models(math.inf), fallback=plain),
        "unit penalties": predict(soft),
        "learned penalties": predict(penalties.apply(soft)),
    }
    results = {setting: accuracy(found, gold, "tag") for setting, found in predictions.items()}
    return results, sc.rule_report(soft, gold, penalties)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", metavar="PATH")
    results, report = evaluate(parser.parse_args(argv).path)
    print("Tag accuracy on the test file")
    for setting, share in results.items():
        print(f"  {setting:18} {share:.2%}")
    print(f"\n{report}")


if __name__ == "__main__":
    run(main)
