"""Cost functions as versioned JSON. Operations are stored by name, so loading runs no code."""

from collections.abc import Mapping
from typing import Any

from softcfn._support.errors import ModelError
from softcfn.icn.checks import Check, Counterexample
from softcfn.icn.domain import Domain
from softcfn.icn.library import Operations
from softcfn.icn.network import JOINS, Network, Term

FORMAT = "softcfn cost function"
VERSIONS = (1, 2)  # 2 adds a parameter that is data, and is written only for one


def _stored(value: Any) -> Any:
    """A parameter or a label as JSON can hold it."""
    if isinstance(value, list | tuple):
        return [_stored(part) for part in value]
    if isinstance(value, Mapping):
        return {"dict": [[_stored(key), _stored(part)] for key, part in value.items()]}
    if hasattr(value, "tolist") or isinstance(value, range):
        return _stored(list(value) if isinstance(value, range) else value.tolist())
    if value is None or isinstance(value, str | int | float):
        return value
    raise ModelError(f"JSON cannot hold {value!r}; labels and parameters must be text, numbers or sequences of them")


def _restored(value: Any) -> Any:
    if isinstance(value, dict):
        return dict(map(_restored, value["dict"]))
    return tuple(map(_restored, value)) if isinstance(value, list) else value


def _values_to_json(values: Any) -> Any:
    return {"range": [values.start, values.stop, values.step]} if isinstance(values, range) else _stored(values)


def _values_from_json(data: Any) -> Any:
    return range(*data["range"]) if isinstance(data, dict) else list(_restored(data))


def _check_to_json(check: Check) -> dict[str, Any]:
    example = None
    if found := check.counterexample:
        example = {key: _values_to_json(value) for key, value in vars(found).items()}
        example["parameter"] = _stored(found.parameter)
    return {**vars(check), "table": _stored(check.table), "counterexample": example}


def _check_from_json(data: dict[str, Any]) -> Check:
    example = data["counterexample"]
    if example is not None:
        lists = {key: _values_from_json(example[key]) for key in ("values", "domain")}
        example = Counterexample(**{**example, **lists, "parameter": _restored(example["parameter"])})
    table = tuple((int(true), int(predicted), int(count)) for true, predicted, count in data["table"])
    if min(count for _, _, count in table) < 1:
        raise ValueError("a count of rows is not positive")
    return Check(str(data["space"]), int(data["n"]), bool(data["exact_labels"]), table, example)


def to_dict(
    network: Network, domain: Domain | None, parameter: Any, checks: tuple[Check, ...], search: str, any_data: bool
) -> dict[str, Any]:
    has_data = any_data or bool(network.parts) or isinstance(parameter, Mapping)
    return {
        "format": FORMAT,
        "version": 2 if has_data else 1,
        "formula": network.formula(domain.labels if domain else None),  # for readers; not read back
        "terms": [{key: _stored(part) for key, part in term.to_dict().items()} for term in network.terms],
        "join": network.join,
        "domain": domain and _values_to_json(domain.labels or domain.codes),
        "ordered": domain is None or domain.labels is None,
        "parameter": _stored(parameter),
        **({"any_data": any_data} if has_data else {}),
        "search": search,
        "checks": [_check_to_json(check) for check in checks],
    }


def from_dict(data: Any, operations: Operations) -> tuple[Network, Domain | None, Any, tuple[Check, ...], str, bool]:
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ModelError(f'this is not a saved cost function: it lacks "format": "{FORMAT}"')
    if data.get("version") not in VERSIONS:
        raise ModelError(f"this cost function has format version {data.get('version')!r}; only 1 and 2 can be read")
    try:
        if not data["terms"] or data["join"] not in JOINS:
            raise ValueError("it needs one or more terms, joined by 'add' or 'max'")
        network = Network(tuple(Term.read(parts, operations) for parts in data["terms"]), data["join"])
        values = data["domain"]
        domain = None if values is None else Domain.of(_values_from_json(values), ordered=bool(data["ordered"]))
        checks = tuple(map(_check_from_json, data.get("checks", ())))
        search, any_data = str(data.get("search", "")), bool(data.get("any_data"))
        return network, domain, _restored(data["parameter"]), checks, search, any_data
    except ModelError:
        raise
    except KeyError as error:
        raise ModelError(f"the saved cost function lacks the entry {error}") from error
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise ModelError(f"the saved cost function is damaged: {error}") from error
