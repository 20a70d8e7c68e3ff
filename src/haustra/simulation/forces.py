"""The forces on the shaft and the colon, and their stiffness, as one banded linear system.

The shaft is a chain of nodes from the tip backwards. The colon is a chain of rings from the anus, and those
behind the tip are threaded on the shaft. Units are millimetres and newtons. Vectors are tuples, which Numba
keeps in registers.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

NODE_MM = 20.0
RING_MM = 16.0
AXIAL_N_PER_MM = 60.0  # The shaft is all but inextensible.
HAND_N_PER_MM = 5.0
CONTACT_N_PER_MM = 0.8
CONTACT_ONSET_MM = 3.0  # The wall's stiffness sets in over this depth.
PRESLIDE_MM = 2.0  # The wall shears this far before it slips.
STEERING_N_PER_MM = 0.12
HOOK_N_PER_MM = 0.1
SHORTEST_PLEAT = 0.4  # Of a stretch's length at rest.
LONGEST_STRETCH = 1.2
WIDEST_GAP = 1.5  # Along the shaft, which would otherwise bulge out between two rings.
LIMIT_N_PER_MM = 0.4  # Beyond any of these three.
DRAG_N_PER_MM = 0.004  # For one step: the viscera yield slowly.

Vector = tuple[float, float, float]
Nodes = tuple[int, int, int]


class Body(NamedTuple):
    """All that a step reads and writes. Arrays of nodes hold the rings first, then the shaft."""

    points_mm: np.ndarray
    before_mm: np.ndarray
    """The points at the start of the step."""
    rest_mm: np.ndarray
    clearance_mm: np.ndarray
    slack_mm: np.ndarray
    soft_n_per_mm: np.ndarray
    hard_n_per_mm: np.ndarray
    """Each ring's tether is soft within its slack, and hard beyond."""
    behind_mm: np.ndarray
    """How far behind the tip each threaded ring is."""
    stuck_mm: np.ndarray
    """The place on the shaft that each threaded ring clings to."""
    load_n: np.ndarray
    """How hard each ring presses on the shaft."""
    bending_n_per_mm: np.ndarray
    inward: Vector
    wall_n_per_mm: float
    friction: float
    grip_n: float


class System(NamedTuple):
    band: np.ndarray
    """The stiffness matrix: `band[j, i - j]` is its element (i, j), for i >= j."""
    force_n: np.ndarray
    slots: np.ndarray
    """Each node's place among the unknowns, which are in order along the colon."""


@njit
def _at(points: np.ndarray, index: int) -> Vector:
    return points[index, 0], points[index, 1], points[index, 2]


@njit
def _mix(a: float, u: Vector, b: float, v: Vector) -> Vector:
    return a * u[0] + b * v[0], a * u[1] + b * v[1], a * u[2] + b * v[2]


@njit
def _dot(u: Vector, v: Vector) -> float:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@njit
def _split(u: Vector) -> tuple[float, Vector]:
    """Length and direction."""
    length = np.sqrt(_dot(u, u)) + 1e-9
    return length, (u[0] / length, u[1] / length, u[2] / length)


@njit
def _along(points: np.ndarray, place: float) -> Vector:
    """The point at a fractional index. The chain runs straight on past its ends."""
    index = min(max(int(place), 0), len(points) - 2)
    return _mix(1 - place + index, _at(points, index), place - index, _at(points, index + 1))


@njit
def _heading(points: np.ndarray, start: float, end: float) -> Vector:
    return _split(_mix(1.0, _along(points, end), -1.0, _along(points, start)))[1]


@njit(fastmath=True)
def _spring(
    system: System, nodes: Nodes, weights: Vector, pull_n: Vector, even: float, extra: float, axis: Vector
) -> None:
    """Add a spring on a weighted sum of nodes, whose stiffness is `even` all round and `extra`
    along `axis`."""
    band, force_n, slots = system
    for a in range(3):
        if weights[a] == 0:
            continue
        row = 3 * slots[nodes[a]]
        for p in range(3):
            force_n[row + p] -= weights[a] * pull_n[p]
        for b in range(3):
            column, weight = 3 * slots[nodes[b]], weights[a] * weights[b]
            if weight == 0 or column > row:
                continue
            for q in range(3):
                for p in range(q if column == row else 0, 3):
                    band[column + q, row + p - column - q] += weight * (
                        even * (p == q) + extra * axis[p] * axis[q]
                    )


@njit
def _contact(
    system: System, nodes: Nodes, weights: Vector, offset: Vector, axis: Vector, free_mm: float
) -> float:
    """Keep `offset`, seen along `axis`, within `free_mm`. Returns the force."""
    size_mm, normal = _split(_mix(1.0, offset, -_dot(offset, axis), axis))
    depth_mm = size_mm - free_mm
    if depth_mm < -CONTACT_ONSET_MM:
        return 0.0
    onset = min(max(depth_mm, 0.0) / CONTACT_ONSET_MM, 1.0)
    load_n = CONTACT_N_PER_MM * onset * (depth_mm - onset * CONTACT_ONSET_MM / 2)
    # Stiff a little before it bears a load, so that one step cannot overshoot far into the wall.
    stiffness = CONTACT_N_PER_MM * min(0.5 + depth_mm / CONTACT_ONSET_MM / 2, 1.0)
    _spring(system, nodes, weights, _mix(load_n, normal, 0.0, normal), 0.0, stiffness, normal)
    _spring(system, nodes, weights, (0.0, 0.0, 0.0), load_n / size_mm, -load_n / size_mm, axis)
    return load_n


@njit
def _shaft(system: System, body: Body, count: int, depth_mm: float) -> None:
    points, first = body.points_mm, len(body.rest_mm)
    for node in range(first, first + count):
        here = _at(points, node)
        if node > first:
            length_mm, axis = _split(_mix(1.0, here, -1.0, _at(points, node - 1)))
            tension_n = AXIAL_N_PER_MM * (length_mm - NODE_MM)
            taut = max(tension_n, 0.0) / length_mm
            pull_n = _mix(tension_n, axis, 0.0, axis)
            _spring(system, (node, node - 1, 0), (1.0, -1.0, 0.0), pull_n, taut, AXIAL_N_PER_MM, axis)
        if node > first + 1:
            bend = _mix(1.0, _mix(1.0, here, 1.0, _at(points, node - 2)), -2.0, _at(points, node - 1))
            size_mm, axis = _split(bend)
            kink = (size_mm / NODE_MM) ** 4 * 4  # The shaft's coils close up at a radius of about 20 mm.
            stiffness = body.bending_n_per_mm[node - first - 1]
            even = stiffness * (1 + kink)
            pull_n = _mix(even, bend, 0.0, bend)
            _spring(
                system, (node, node - 1, node - 2), (1.0, -2.0, 1.0), pull_n, even, 4 * kink * stiffness, axis
            )
        outside_mm = (node - first) * NODE_MM - depth_mm
        if outside_mm > -NODE_MM:
            hold = HAND_N_PER_MM * min(1 + outside_mm / NODE_MM, 1.0) ** 2
            held = _mix(1.0, _at(body.rest_mm, 0), -outside_mm, body.inward)
            _spring(system, (node, 0, 0), (1.0, 0.0, 0.0), _mix(hold, here, -hold, held), hold, 0.0, here)


@njit
def _colon(system: System, body: Body) -> None:
    points, rest = body.points_mm, body.rest_mm
    for ring in range(len(rest)):
        size_mm, axis = _split(_mix(1.0, _at(points, ring), -1.0, _at(rest, ring)))
        soft, beyond_mm = body.soft_n_per_mm[ring], size_mm - body.slack_mm[ring]
        hard = body.hard_n_per_mm[ring] * (beyond_mm > 0)
        tension_n = soft * size_mm + hard * beyond_mm
        even = tension_n / size_mm
        _spring(
            system,
            (ring, 0, 0),
            (1.0, 0.0, 0.0),
            _mix(tension_n, axis, 0.0, axis),
            even,
            soft + hard - even,
            axis,
        )
        if ring:
            link = _mix(1.0, _at(points, ring), -1.0, _at(points, ring - 1))
            link_at_rest = _mix(1.0, _at(rest, ring), -1.0, _at(rest, ring - 1))
            length_mm, axis = _split(link)
            over_mm = max(length_mm - LONGEST_STRETCH * RING_MM, 0.0)
            wall, limit = body.wall_n_per_mm, LIMIT_N_PER_MM * (over_mm > 0)
            pull_n = _mix(wall, _mix(1.0, link, -1.0, link_at_rest), limit * over_mm, axis)
            _spring(
                system,
                (ring, ring - 1, 0),
                (1.0, -1.0, 0.0),
                pull_n,
                wall + limit * over_mm / length_mm,
                limit,
                axis,
            )


@njit
def _threading(system: System, body: Body, count: int, tip_ring: float) -> None:
    """Contact, friction and the pleats' limit, for each ring on the shaft."""
    points, first = body.points_mm, len(body.rest_mm)
    shaft = points[first : first + count]
    for ring in range(int(tip_ring) + 1):
        place = body.behind_mm[ring] / NODE_MM
        node = min(int(place), count - 2)
        nodes, weights = (ring, first + node, first + node + 1), (1.0, place - node - 1, node - place)
        axis = _heading(shaft, place + 0.5, place - 0.5)
        offset = _mix(1.0, _at(points, ring), -1.0, _along(shaft, place))
        load_n = _contact(system, nodes, weights, offset, axis, body.clearance_mm[ring])
        astray_mm = _dot(offset, axis)
        if abs(astray_mm) > PRESLIDE_MM:  # `locate` has held the ring back on the shaft.
            pull_n = _mix(LIMIT_N_PER_MM * (astray_mm - np.sign(astray_mm) * PRESLIDE_MM), axis, 0.0, axis)
            _spring(system, nodes, weights, pull_n, 0.0, LIMIT_N_PER_MM, axis)
        limit_n = (body.friction * body.load_n[ring] + body.grip_n) * min(tip_ring - ring, 1.0)
        body.load_n[ring] = (body.load_n[ring] + load_n) / 2
        slip_mm = body.stuck_mm[ring] - body.behind_mm[ring]
        stiffness = limit_n / max(abs(slip_mm), PRESLIDE_MM)
        _spring(system, nodes, weights, _mix(stiffness * slip_mm, axis, 0.0, axis), 0.0, stiffness, axis)
        if ring:
            gap_mm = body.behind_mm[ring - 1] - body.behind_mm[ring]
            over_mm = gap_mm - min(max(gap_mm, SHORTEST_PLEAT * RING_MM), WIDEST_GAP * RING_MM)
            if over_mm != 0:
                pull_n = _mix(LIMIT_N_PER_MM * over_mm, axis, 0.0, axis)
                _spring(system, (ring, ring - 1, 0), (1.0, -1.0, 0.0), pull_n, 0.0, LIMIT_N_PER_MM, axis)


@njit
def _tip(system: System, body: Body, tip_ring: float, hook_n: float) -> None:
    """The endoscopist keeps the tip in the lumen, aims it ahead, and may hook the wall to draw it on."""
    points, first = body.points_mm, len(body.rest_mm)
    rings, ring = points[:first], min(int(tip_ring), first - 2)
    nodes, weights = (first, ring, ring + 1), (1.0, tip_ring - ring - 1, ring - tip_ring)
    axis = _heading(points[first:], 1.0, 0.0)
    offset = _mix(1.0, _at(points, first), -1.0, _along(rings, tip_ring))
    _contact(system, nodes, weights, offset, axis, body.clearance_mm[ring] / 2)
    _spring(
        system,
        nodes,
        weights,
        _mix(-hook_n, axis, 0.0, axis),
        hook_n / NODE_MM,
        HOOK_N_PER_MM * (hook_n > 0),
        axis,
    )
    link = _mix(1.0, _at(points, first), -1.0, _at(points, first + 1))
    aim = _heading(rings, tip_ring - 1, tip_ring + 1.5)
    pull_n = _mix(STEERING_N_PER_MM, link, -STEERING_N_PER_MM * NODE_MM, aim)
    _spring(system, (first, first + 1, 0), (1.0, -1.0, 0.0), pull_n, STEERING_N_PER_MM, 0.0, axis)


@njit(cache=True)
def locate(body: Body, count: int, depth_mm: float, tip_ring: float, farthest_ring: float) -> float:
    """Update where the tip is among the rings, which is returned, and where each ring is on the shaft."""
    points, first = body.points_mm, len(body.rest_mm)
    rings, shaft = points[:first], points[first : first + count]
    threaded = int(tip_ring)
    for _ in range(3):
        offset = _mix(1.0, _at(points, first), -1.0, _along(rings, tip_ring))
        tip_ring += min(max(_dot(offset, _heading(shaft, 1.0, 0.0)) / RING_MM, -0.3), 0.3)
        tip_ring = min(max(tip_ring, 0.0), first - 1.0, farthest_ring)
    ahead_mm = 0.0
    for ring in range(int(tip_ring), -1, -1):
        if ring > threaded:
            body.behind_mm[ring] = body.stuck_mm[ring] = body.load_n[ring] = 0.0
        behind_mm = body.behind_mm[ring]
        for _ in range(3):
            place = behind_mm / NODE_MM
            offset = _mix(1.0, _at(points, ring), -1.0, _along(shaft, place))
            behind_mm -= 0.8 * _dot(offset, _heading(shaft, place + 0.5, place - 0.5))
        # A ring that has slid off the tip lets go of it.
        tip_ring = (
            max(min(tip_ring, ring + max(behind_mm / (SHORTEST_PLEAT * RING_MM), -1.0)), 0.0)
            if ring == int(tip_ring)
            else tip_ring
        )
        behind_mm = max(min(behind_mm, ahead_mm + 2 * RING_MM), depth_mm - ring * 2 * RING_MM, ahead_mm)
        body.behind_mm[ring] = ahead_mm = min(behind_mm, depth_mm)
    return tip_ring


@njit(cache=True)
def assemble(
    body: Body, count: int, depth_mm: float, tip_ring: float, hook_n: float, pressure: float
) -> System:
    """The system whose solution moves every node towards balance: one Gauss-Newton step."""
    first = len(body.rest_mm)
    slots = np.empty(first + count, np.int64)
    ring, node = 0, count - 1
    for slot in range(first + count):
        if node >= 0 and (ring > tip_ring or node * NODE_MM > body.behind_mm[ring]):
            slots[first + node], node = slot, node - 1
        else:
            slots[ring], ring = slot, ring + 1
    reach = abs(slots[first] - slots[int(tip_ring)]) + 2
    for node in range(first + 2, first + count):
        reach = max(reach, slots[node - 2] - slots[node] + 1)
    for ring in range(1, first):
        reach = max(reach, slots[ring] - slots[ring - 1])
    system = System(np.zeros((3 * len(slots), 3 * reach + 3)), np.zeros(3 * len(slots)), slots)
    for node in range(len(slots)):
        drag = DRAG_N_PER_MM + pressure * min(max(node - first - 2, 0) / 4, 1.0)
        moved = _mix(drag, _at(body.points_mm, node), -drag, _at(body.before_mm, node))
        _spring(system, (node, 0, 0), (1.0, 0.0, 0.0), moved, drag + 2 * DRAG_N_PER_MM, 0.0, moved)
    _shaft(system, body, count, depth_mm)
    _colon(system, body)
    _threading(system, body, count, tip_ring)
    _tip(system, body, tip_ring, hook_n)
    return system


@njit(cache=True)
def slide(body: Body, count: int, feed_mm: float) -> None:
    """Begin a step: let slipped rings cling anew, and move the shaft along its own curve as a first guess."""
    first = len(body.rest_mm)
    shaft = body.points_mm[first : first + count]
    old = shaft.copy()
    for node in range(count):
        place = node - feed_mm / NODE_MM / 2
        way = _heading(old, place + 0.5, place - 0.5)
        for axis in range(3):
            shaft[node, axis] += feed_mm * way[axis]
    for ring in range(first):
        behind_mm = body.behind_mm[ring]
        body.stuck_mm[ring] = min(max(body.stuck_mm[ring], behind_mm - PRESLIDE_MM), behind_mm + PRESLIDE_MM)
        body.behind_mm[ring] += feed_mm
    for node in range(first + count):
        for axis in range(3):
            body.before_mm[node, axis] = body.points_mm[node, axis]


@njit(cache=True)
def move(body: Body, slots: np.ndarray, solution_mm: np.ndarray, farthest_mm: float) -> None:
    """Apply a solution, shortened so that no node goes farther than the linear model holds."""
    largest_mm = farthest_mm
    for value in solution_mm:
        largest_mm = max(largest_mm, abs(value))
    for node in range(len(slots)):
        for axis in range(3):
            body.points_mm[node, axis] += solution_mm[3 * slots[node] + axis] * farthest_mm / largest_mm
