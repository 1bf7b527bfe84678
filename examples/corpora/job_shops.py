"""Job shops in the format of OR-Library and of Taillard's instances."""

import numpy as np

from examples.corpora.files import CorpusError, PathName, read_text


def read_job_shop(path: PathName) -> tuple[np.ndarray, np.ndarray]:
    """The machine and the length of each step of each job.

    The file has the numbers of jobs and machines, and then for each job its steps: a machine, from 0, and a length.
    """
    words = read_text(path).split()
    if len(words) < 2 or not all(word.isdecimal() and len(word) < 10 for word in words):
        raise CorpusError(f"{path} must hold only whole numbers, starting with those of the jobs and the machines")
    jobs, machines, *steps = map(int, words)
    if not steps or len(steps) != 2 * jobs * machines:
        raise CorpusError(f"{path} announces {jobs} jobs on {machines} machines, but {len(steps)} numbers follow")
    if max(steps[::2]) >= machines:
        raise CorpusError(f"{path} uses machine {max(steps[::2])}, but its machines are 0 to {machines - 1}")
    return np.reshape(steps[::2], (jobs, machines)), np.reshape(steps[1::2], (jobs, machines))
