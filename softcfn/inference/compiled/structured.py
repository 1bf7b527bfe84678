"""From a traced model to a template for the structured engine."""

import numpy as np

from softcfn.compiler.parameters import TERM, hard_terms
from softcfn.compiler.scopes import Cones
from softcfn.engines.exact.binding import INPUT
from softcfn.engines.structured.template import Source, Template, template_of
from softcfn.gates.kinds import BLOCK_STRIDE, PARAMETER, TABLE, Circuit, Ints, Records, gate_of, ranges
from softcfn.gates.tape import Untraceable
from softcfn.inference.compiled.data import Block
from softcfn.inference.compiled.structure import Structure


def structured_template(structure: Structure) -> Template | None:
    """None if the engine does not suit the model, or if rules read real numbers that are data.

    Whole numbers may be data anywhere: as the spans of a rule, or as a table that a variable looks up.
    """
    try:
        network, costs, inputs = structure.compiled(lambda whole: whole)
    except Untraceable:  # with values for some data, the model may still be compiled
        return None
    circuit, terms = network.circuit, np.concatenate([costs.terms, hard_terms(network)], dtype=TERM)
    gates, cones = circuit.gates, Cones(network.circuit)
    in_rules = cones.cone(np.setdiff1d(terms["gate"], [0]))
    starts = gates["start"][in_rules]
    read = gate_of(circuit.edges["literal"][ranges(starts, gates["stop"][in_rules] - starts)[1]])
    if np.count_nonzero((gates["op"][read] == PARAMETER) & ~gates["integer"][read]):
        return None
    used = cones.cone(np.setdiff1d(np.concatenate([terms["gate"], terms["factor"], costs.scores["factor"]]), [0]))
    lookups = used[(gates["op"][used] == PARAMETER) & (gates["stop"][used] > gates["start"][used])]
    if len(lookups):
        circuit, inputs = _with_tables(circuit, inputs, lookups, structure.blocks)
    outputs = 1 + np.arange(network.variable_count)
    return template_of(Source(circuit, network.hard, terms, costs.scores, inputs, outputs, outputs[:0]))


def _with_tables(circuit: Circuit, inputs: Records, lookups: Ints, blocks: list[Block]) -> tuple[Circuit, Records]:
    """Turn lookups in data into lookups in tables that further inputs fill in, after the circuit's own."""
    gates, parts, top = circuit.gates.copy(), [inputs], len(circuit.tables)
    owners, entries = np.divmod(gates["number"][lookups].astype(np.int64), BLOCK_STRIDE)
    for number in np.unique(owners).tolist():
        block, chosen = blocks[number], owners == number
        assert block.table is not None
        part = np.zeros(len(block.table), INPUT)
        part["lower"], part["upper"] = block.accepted_range
        part["period"], part["source"], part["index"] = block.period, block.source, block.table
        part["gate"] = len(gates) + top + np.arange(len(part))
        gates["op"][lookups[chosen]], gates["number"][lookups[chosen]] = (
            TABLE,
            top + entries[chosen] - block.table.start,
        )
        parts.append(part)
        top += len(part)
    return circuit._replace(gates=gates), np.concatenate(parts, dtype=INPUT)
