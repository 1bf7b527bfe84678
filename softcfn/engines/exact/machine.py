"""Running one step of the machine that ``schedule`` writes."""

from softcfn._support.jit import inner_kernel
from softcfn.engines.exact.graph import excess
from softcfn.engines.exact.schedule import BOUND, CHARGE, CLOSE, EVALUATE, FEED, OPEN
from softcfn.gates.evaluate import gate_value
from softcfn.gates.kinds import AND, DISTINCT, LE, MAX, SUM, TABLE, Floats, Records


@inner_kernel
def _bit_count(number: float) -> float:
    bits, count = int(number), 0.0
    while bits:
        bits &= bits - 1
        count += 1
    return count


@inner_kernel
def _nested_bounds(
    gates: Records, edges: Records, marks: Records, values: Floats, index: int, step: int
) -> tuple[float, float]:
    """Bounds on a gate from those of its operands, some of which are watched."""
    gate = gates[index]
    running = marks[index].opens <= step
    low = high = values[index] if running else 1.0 if gate.op == AND else gate.number
    for edge in range(gate.start, gate.stop):
        literal, weight = edges[edge].literal, edges[edge].weight
        operand = marks[literal >> 1]
        if operand.ready <= step:
            if running:
                continue
            least = most = values[literal >> 1]
        elif operand.wakes <= step < operand.sleeps:
            least, most = operand.low, operand.high
        else:
            least, most = gates[literal >> 1].lower, gates[literal >> 1].upper
        if literal & 1:
            least, most = 1 - most, 1 - least
        if gate.op == SUM:
            low, high = low + min(weight * least, weight * most), high + max(weight * least, weight * most)
        elif gate.op == AND:
            low, high = min(low, least), min(high, most)
        elif gate.op == MAX:
            low, high = max(low, least), max(high, most)
        elif gate.op == LE:
            low, high = 1.0 * (most <= gate.number), 1.0 * (least <= gate.number)
        else:
            low, high = 1.0 * (least == most == gate.number), 1.0 * (least <= gate.number <= most)
    return low, high


@inner_kernel
def run_step(
    gates: Records, edges: Records, tables: Floats, marks: Records, values: Floats, program: Records, step: int
) -> tuple[float, float]:
    """What the terms that are ready at this step cost, and the least that the watched ones will cost."""
    paid, foreseen = 0.0, 0.0
    for place in range(len(program)):
        instruction = program[place]
        code, index = instruction.code, instruction.gate
        gate = gates[index]
        if code == EVALUATE:
            values[index] = gate_value(gates, edges, tables, values, index)
        elif code == FEED:
            value = values[instruction.operand >> 1]
            value = 1 - value if instruction.operand & 1 else value
            if gate.op == AND:
                values[index] *= value
            elif gate.op == MAX:
                values[index] = max(values[index], value)
            elif gate.op == DISTINCT:
                values[index] = int(values[index]) | (1 << int(value))
            else:
                values[index] += instruction.weight * value
        elif code == BOUND:
            value = values[index]
            if marks[index].nested:
                low, high = _nested_bounds(gates, edges, marks, values, instruction.gate, step)
            elif gate.op == SUM:
                low, high = value + instruction.weight, value + instruction.extra
            elif gate.op == DISTINCT:
                low, high = _bit_count(value), _bit_count(value) + instruction.extra
            else:
                low, high = (0.0, value) if gate.op == AND else (value, gate.upper)
            marks[index].low, marks[index].high = max(low, gate.lower), min(high, gate.upper)
        elif code == OPEN:
            values[index] = instruction.weight
        elif code == CLOSE:
            values[index] = tables[int(values[index])] if gate.op == TABLE else _bit_count(values[index])
        elif code == CHARGE:
            paid += excess(gates, instruction.gate, instruction.weight, values[index])
        else:
            best = marks[index].low if instruction.weight > 0 else marks[index].high
            foreseen += excess(gates, instruction.gate, instruction.weight, best)
    return paid, foreseen
