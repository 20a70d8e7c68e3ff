"""One quickly trained plan, and a procedure that it has not seen, shared by the tests of a run."""

from functools import cache

from haustra.navigation.learning import train_model
from haustra.navigation.plan import Plan
from haustra.simulation.procedure import simulate_procedure
from haustra.simulation.sensors import Tracker
from haustra.simulation.synthetic import synthetic_colon


@cache
def small_plan():
    colon = synthetic_colon(4)
    return Plan(colon, train_model(colon, procedures=9))


@cache
def unseen_procedure():
    return simulate_procedure(small_plan().colon, 5, tracker=Tracker(rate_hz=2.5))
