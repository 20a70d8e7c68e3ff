"""What differs between scopes and between patients, and how widely."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np


def _between(low: float, high: float) -> Any:
    return field(default=float(np.sqrt(low * high)), metadata={"range": (low, high)})


@dataclass(frozen=True)
class Mechanics:
    """The defaults are the geometric middles of the ranges that `draw` takes from."""

    stiffness_nm2: float = _between(0.02, 0.05)
    """The shaft's bending stiffness. Colonoscopes measure 0.026 to 0.040."""
    friction: float = _between(0.06, 0.25)
    """Between shaft and wall. It is 0.09 when well lubricated."""
    grip_n_per_m: float = _between(0.5, 2.5)
    """The drag of a wall that merely lies on the shaft."""
    tethering: float = _between(0.5, 2.0)
    """A factor on the stiffness of all that holds the colon in place."""
    mesentery: float = _between(0.65, 1.4)
    """A factor on the mesenteries' heights."""
    wall: float = _between(0.5, 2.0)
    """A factor on the wall's resistance to pleating and stretching."""
    shift_mm: float = _between(8.0, 20.0)
    """How far, as a root mean square, a mobile stretch has moved since the CT. A fixed one moves a
    third of it."""

    @classmethod
    def draw(cls, random: np.random.Generator, breadth: float = 1.0) -> "Mechanics":
        """Evenly in the logarithm. A `breadth` of 2 makes each range twice as wide, about its middle."""
        low, high = np.log([one.metadata["range"] for one in fields(cls)]).T
        wider = (breadth - 1) * (high - low) / 2
        return cls(*np.exp(random.uniform(low - wider, high + wider)).tolist())
